"""Write `docs/performance.md` from the files in `results` and the text in `data/performance_template.md`."""

from string import Template
from typing import Any

from write_results import ROOT, figures_table, read, table

PAGE = ROOT / "docs" / "performance.md"
# Each case's name, and the case that it is compared with.
CASES = {
    "stock": ("Stock, with its defaults", None),
    "tuned-greedy": ("Tuned stock, greedy", None),
    "tuned-beams": ("Tuned stock, with beams", None),
    "default": ("`default`", "tuned-beams"),
    "default-bfloat16": ("`default` in bfloat16", "tuned-beams"),
    "default-int8": ("`default` in int8", "tuned-beams"),
    "fast": ("`fast`", "tuned-greedy"),
    "fast-int8": ("`fast` in int8", "tuned-greedy"),
    "nine-calls": ("Nine styles, a call each", None),
    "nine-styles": ("Nine styles in one call", "nine-calls"),
}
BASELINES = {"tuned-beams": "with beams", "tuned-greedy": "greedy", "nine-calls": "nine calls"}


def speed_table(cases: dict[str, Any]) -> str:
    def row(key: str, name: str, baseline: str | None) -> list[Any]:
        own = cases[key]
        ratio = baseline and f"{cases[baseline]['seconds'] / own['seconds']:.1f} ({BASELINES[baseline]})"
        cider = own["cider"] if own["photos"] == cases["default"]["photos"] else None
        return [name, own["photos"], own["batch_size"], f"{own['seconds']:.2f}", ratio, own["gigabytes"], cider]

    headings = ["Case", "Photos", "Batch", "Seconds a photo", "Times faster (than)", "Peak GB", "CIDEr"]
    return table(headings, (row(key, *named) for key, named in CASES.items() if key in cases))


def stages_table(cases: dict[str, Any]) -> str:
    split = {name: cases[key]["stages"] for key, (name, _) in CASES.items() if cases.get(key, {}).get("stages")}
    rows = (
        [name, *(f"{1000 * own['seconds']:.0f} ({1000 * own['limit']:.0f})" for own in stages.values())]
        for name, stages in split.items()
    )
    return table(["Case", *map(str.capitalize, cases["default"]["stages"])], rows)


def page() -> str:
    machine, cases = read("speed")["machine"], read("speed")["cases"]
    quality = {
        "`default`, `factual`": read("factual"),
        "`default`, `factual`, in int8": read("default-int8")["factual"],
        "`fast`, `factual`, in int8": read("fast-int8")["factual"],
        **{f"`fast`, `{style}`": own for style, own in read("fast").items()},
    }
    costs = read("style-costs")
    keys = ("photos", "cider", "length", "style_rate", "whole_sentences", "chair_s")
    return Template((ROOT / "recipes" / "data" / "performance_template.md").read_text(encoding="utf-8")).substitute(
        machine,
        **{kind: f"{rate:,.0f}" for kind, rate in machine["gigaflops"].items()},
        cost_pictures=costs["pictures"],
        costs=table(
            ["Style", "Seconds a picture", "Peak GB"], ([name, *own.values()] for name, own in costs["cases"].items())
        ),
        speed=speed_table(cases),
        stages=stages_table(cases),
        quality=figures_table("Model and style", quality.items(), keys),
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
