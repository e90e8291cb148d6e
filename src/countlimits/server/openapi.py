"""The OpenAPI 3.1 description of the endpoints."""

import re
import sys
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from countlimits import __version__
from countlimits.registry import Argument
from countlimits.server.endpoints import Endpoint, TableEndpoint
from countlimits.server.formats import ARROW, JSON

__all__ = ["build_document"]

type Schema = dict[str, Any]

_VALUES_REFERENCE = {"$ref": "#/components/schemas/Values"}
_ERROR_REFERENCE = {"$ref": "#/components/responses/Error"}
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}
_METADATA_PROPERTIES = {
    "method": {"type": ["string", "null"]},
    "sides": {"enum": [1, 2, None], "description": "how the confidence was read"},
}
_COMPONENTS = {
    "schemas": {
        "Values": {
            "description": "A number, null for a missing one, an infinity, or an array of them.",
            "anyOf": [
                {"type": ["number", "null"]},
                {"enum": ["Infinity", "-Infinity"]},
                {"type": "array", "items": _VALUES_REFERENCE},
            ],
        }
    },
    "responses": {
        "Error": {
            "description": "An invalid parameter (400), too much work (413) or no such row (422).",
            "content": {
                JSON.media_type: {
                    "schema": {
                        "type": "object",
                        "properties": {"error": {"type": "string"}},
                        "required": ["error"],
                    }
                }
            },
        }
    },
}


def build_document(endpoints: Iterable[Endpoint]) -> Schema:
    """Build the OpenAPI document, with a GET and a POST operation for each endpoint."""
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "countlimits",
            "version": __version__,
            "description": "Confidence limits, significances and tables for counting experiments. "
            "GET takes single values. POST takes arrays that broadcast, as JSON or as the columns "
            "of an Arrow stream, and single values in the URL as well.",
        },
        "servers": [{"url": "."}],
        "paths": {
            quote(endpoint.path): {
                http_method: _describe_operation(endpoint, http_method)
                for http_method in ("get", "post")
            }
            for endpoint in endpoints
        },
        "components": _COMPONENTS,
    }


def _describe_operation(endpoint: Endpoint, http_method: str) -> Schema:
    arguments = {name: _describe_argument(arg) for name, arg in endpoint.arguments.items()}
    options = {name: _describe_option(endpoint, name) for name in endpoint.options}
    required = endpoint.required if http_method == "get" else ()
    # A table's column may hold text.
    result_schema = {} if isinstance(endpoint, TableEndpoint) else _VALUES_REFERENCE
    results = dict.fromkeys(endpoint.outputs, result_schema)
    operation = {
        "operationId": http_method + re.sub(r"\W", "_", endpoint.path),
        "summary": endpoint.summary,
        "tags": [endpoint.path.split("/")[1]],
        "parameters": [
            {"name": name, "in": "query", "required": name in required, "schema": schema}
            for name, schema in (arguments | options).items()
        ],
        "responses": {
            "200": {
                "description": "The results, and the single values that they were computed with.",
                "content": _describe_content(properties=results | _METADATA_PROPERTIES | results),
            },
            "default": _ERROR_REFERENCE,
        },
    }
    if http_method == "post":
        properties = options | {
            name: _VALUES_REFERENCE | {"description": schema["description"]}
            for name, schema in arguments.items()
        }
        for name in endpoint.text_keys:
            properties[name] = {"anyOf": [options[name], {"type": "array"}]}
        content = _describe_content(properties=properties, additionalProperties=False)
        operation["requestBody"] = {"required": True, "content": content}
    return operation


def _describe_argument(argument: Argument) -> Schema:
    domain = argument.domain
    schema: Schema = {
        "type": "integer" if domain.integer else "number",
        "description": f"{argument.description}: {domain.requirement}",
    }
    values = {"minimum": domain.low, "maximum": domain.high, "default": argument.default}
    for keyword, value in values.items():
        if value is not None and abs(value) < sys.float_info.max:
            schema[keyword] = value
    return schema


def _describe_option(endpoint: Endpoint, name: str) -> Schema:
    choices = list(endpoint.options[name].values())
    if not choices:
        return {"type": "string"}
    schema = {"type": _JSON_TYPES[type(choices[0])], "enum": choices}
    return schema if name in endpoint.text_keys else schema | {"default": choices[0]}


def _describe_content(**object_schema: Any) -> Schema:
    return {JSON.media_type: {"schema": {"type": "object", **object_schema}}, ARROW.media_type: {}}
