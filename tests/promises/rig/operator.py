"""Somebody who sees a run through to its end, and does nothing that it doesn't need."""

import itertools

_numbers = itertools.count()


async def nudge(world, state, call):
    """Give the run what it is waiting for with `call(verb, ...)`. False if it should go on by itself."""
    if state.status in ("paused", "suspended", "orphaned", "failed", "cancelled"):
        world.expect("ReplayMismatch" not in (state.error or ""), f"Promise 7: the code is the same. {state.error}")
        await call("resume")
        return True
    if state.status != "waiting":
        return False
    for question in state.questions:
        if (answer := world.honest_answer(state.id, question)) is not None:
            await call("answer", answer, question=question.id)
            return True
    if world.status(state.id).get("waits_for") == "message":
        await call("send", f"needed{next(_numbers)}")
        return True
    return False
