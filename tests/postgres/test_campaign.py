from campaigns.cluster import Plan, run_campaign


def test_no_effect_repeats_and_no_command_is_lost_under_every_fault(postgres, tmp_path):
    counts, problems = run_campaign(Plan(runs=90, lease=2, kills=2, outages=(3,)), postgres, tmp_path)
    assert problems == []
    assert counts["runs finished"] + counts["runs cancelled"] == 90
