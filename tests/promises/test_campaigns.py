import pytest

from campaigns.mutations import MUTATIONS, ROOT


@pytest.mark.parametrize("name", MUTATIONS)
def test_a_mutation_still_finds_the_code_that_it_breaks(name):
    for file, old, new in MUTATIONS[name]:
        text = (ROOT / "src/dalsegno" / file).read_text("utf-8")
        assert text.count(old) == 1, f"{file} has changed. Bring campaigns/mutations.py up to date."
        if file.endswith(".py"):
            compile(text.replace(old, new), file, "exec")
