"""Its signature comes from its type hint."""

import pydantic
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel


class Item(pydantic.BaseModel):
    name: str
    count: int = 1


class Hinted(PythonModel):
    def predict(self, model_input: list[Item], params=None) -> list[Item]:
        return [Item(name=item.name.upper(), count=item.count * 2) for item in model_input]


set_model(Hinted())
