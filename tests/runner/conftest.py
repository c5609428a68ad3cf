import pytest

from normdsl.audit import stage as check_stage


@pytest.fixture
def started(monkeypatch):
    """The repeat of each `check` run that really started. `started.then[repeat]` is called as that one does."""

    class Started(list):
        pass

    runs, real = Started(), check_stage.run
    runs.then = {}

    def spy(config, context):
        runs.append(context.repeat)
        runs.then.get(context.repeat, lambda: None)()
        return real(config, context)

    monkeypatch.setattr(check_stage, "run", spy)
    return runs
