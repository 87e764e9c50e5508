"""The register of recipes: functions that make a random model of one operator in a given kind."""

import importlib
import zlib
from dataclasses import dataclass

from graphs import KINDS, Graph

FAMILIES = (
    "elementwise",
    "indexing",
    "moving",
    "recurrent",
    "reducing",
    "stablehlo",
    "stateful",
    "weighted",
)


@dataclass
class Recipe:
    operator: str
    kinds: tuple
    build: object

    def graph(self, kind, seed):
        graph = Graph([zlib.crc32(f"{self.operator} {kind}".encode()), seed])
        self.build(graph, self.operator, kind)
        return graph


_recipes = []


def recipe(operators, kinds=KINDS):
    """Registers `build(graph, operator, kind)`. Every kind is tried unless some are named."""

    def register(build):
        _recipes.extend(Recipe(operator, tuple(kinds), build) for operator in operators.split())
        return build

    return register


def all_but(*excluded):
    return tuple(kind for kind in KINDS if kind not in excluded)


def all_recipes():
    for family in FAMILIES:
        importlib.import_module(f"{family}_recipes")
    return sorted(_recipes, key=lambda recipe: recipe.operator)
