"""Steps whose effects a test can count."""

import dalsegno as ds


class Effects(list):
    """What has really run, in order."""

    def step(self, name, *, gate=None, fails=0, decorator=ds.step, **options):
        """A step that notes its name, waits at `gate`, raises the first `fails` times, and returns its name."""

        async def body():
            self.append(name)
            if gate:
                await gate
            if self.count(name) <= fails:
                raise ConnectionError(f"{name} is down")
            return name

        body.__name__ = name
        return decorator(**options)(body)

    def tool(self, name, **options):
        return self.step(name, decorator=ds.tool, **options)


def in_a_row(*steps):
    @ds.flow
    async def row():
        return [await step() for step in steps]

    return row


def statuses(state):
    return {step.path: step.status for step in state.steps}
