"""Every export, by the name of its case."""

from . import cortex_m, cpu, ethosu

RECIPES = ethosu.RECIPES | cortex_m.RECIPES | cpu.RECIPES
