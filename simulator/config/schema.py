"""Print the JSON Schema that gives editors completion: `make schema`."""

import json

from simulator.config.model import Config


def schema() -> str:
    return json.dumps(Config.model_json_schema(), indent=1)


if __name__ == "__main__":
    print(schema())
