import json

from spliceway.config.schema import File


def run() -> None:
    schema = File.model_json_schema()
    for name in ("Provider", "Model"):
        # `openai:` with nothing after it is a whole entry.
        schema["$defs"][name]["type"] = ["object", "null"]
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "Spliceway config"}
    print(json.dumps(header | schema | header | {"patternProperties": {r"^(x-|\$schema$)": {}}}, indent=2))
