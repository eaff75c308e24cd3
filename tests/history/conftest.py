import pytest

SUITE = """
import mlci
from mlci import column, metrics

ages = mlci.Suite(mlci.Data("data.csv", id="id", label="y"), model=mlci.Model({model}), checks=[
    column("age").between(0, 120),
    metrics.accuracy() >= 0.5,
    metrics.accuracy().change() >= -0.01,
])
"""


class Team:
    """A project whose labels are `age >= 50`, so that a cut at 50 + n is right on 100 - n rows."""

    def __init__(self, project):
        self.project = project
        rows = "".join(f"{age},{age},{int(age >= 50)}\n" for age in range(100))
        project.write("data.csv", f"id,age,y\n{rows}")
        self.declare('"model:predict"')

    def declare(self, model):
        self.project.write("assertions/test_ages.py", SUITE.format(model=model))

    def cut_at(self, age, file="model.py"):
        """Commits a model, which notes each call outside the repository."""
        log = self.project.path.with_name("calls")
        self.project.write(
            file,
            f"""
            def predict(batch):
                with open({str(log)!r}, "a") as log:
                    print({age}, file=log)
                print("chatter")
                return batch["age"] >= {age}
            """,
        )
        return self.project.commit(f"Cut at {age}")

    def predictions_at(self, age, file="predictions.csv"):
        """A model that needs no process of its own, for tests of the history alone."""
        rows = "".join(f"{row},{int(row >= age)}\n" for row in range(100))
        self.project.write(file, f"id,prediction\n{rows}")
        self.declare(repr(file))
        return self.project.commit(f"Predict from {age}")

    def calls(self):
        return [int(line) for line in self.project.path.with_name("calls").read_text().split()]


@pytest.fixture
def team(project):
    return Team(project)
