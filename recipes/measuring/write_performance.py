"""Write `docs/performance.md` from the files in `results` and the text in `data/performance_template.md`."""

from string import Template
from typing import Any

from recipes.measuring.readings import good_share, verdicts
from recipes.measuring.write_results import ROOT, figures_table, read, table

PAGE = ROOT / "docs" / "performance.md"
CASES = {
    "default": "`default`",
    "default-float32": "`default` in float32",
    "llama.cpp": "llama.cpp, Q8_0",
    "openvino-int8": "OpenVINO's own pipeline, int8",
    "openvino": "OpenVINO's own pipeline, float32",
    "tuned-greedy": "transformers, float32",
    "fast": "`fast`",
    "nine-styles": "Nine styles in one call",
}


def speed_table(cases: dict[str, Any]) -> str:
    def row(name: str, own: dict[str, Any]) -> list[Any]:
        cider = own["cider"] if own["photos"] == cases["default"]["photos"] else None
        times = [f"{own['seconds'] / unit:.2f}" for unit in (1, cases["default"]["seconds"])]
        return [name, own["photos"], own["batch_size"], *times, f"{own['gigabytes']:.2f}", own["length"], cider]

    headings = ["Case", "Photos", "Batch", "Seconds a photo", "Times `default`'s", "Peak GB", "Words", "CIDEr"]
    return table(headings, (row(name, cases[key]) for key, name in CASES.items() if key in cases))


def stages_table(cases: dict[str, Any]) -> str:
    split = {name: cases[key]["stages"] for key, name in CASES.items() if cases.get(key, {}).get("stages")}
    rows = (
        [name, *(f"{1000 * own['seconds']:.0f} ({1000 * own['limit']:.0f})" for own in stages.values())]
        for name, stages in split.items()
    )
    return table(["Case", *map(str.capitalize, cases["default"]["stages"])], rows)


def second_model_figures() -> dict[str, Any]:
    run = read("speed-two-models")
    figures = {f"two_{key}": run["machine"][key] for key in ("threads", "processor")}
    for name, case in (("two", run["cases"]["two-models"]), ("alone", run["cases"]["default"])):
        figures |= {f"{name}_{key}": f"{case[key]:.1f}" for key in ("seconds", "gigabytes")}
    return figures | {"two_photos": run["cases"]["two-models"]["photos"]}


def page() -> str:
    machine, cases = read("speed")["machine"], read("speed")["cases"]
    quality = {
        "`default`, `factual`": read("default-auto")["factual"],
        "`default`, `factual`, in bfloat16": read("factual"),
        "`default`, `factual`, without VNNI": read("default-auto-avx2")["factual"],
        "`fast`, `factual`, in int8": read("fast-int8")["factual"],
        **{f"`fast`, `{style}`": own for style, own in read("fast").items()},
    }
    costs, avx2 = read("style-costs"), read("speed-avx2")
    keys = ("photos", "cider", "length", "style_rate", "whole_sentences", "chair_s")
    return Template((ROOT / "recipes" / "data" / "performance_template.md").read_text(encoding="utf-8")).substitute(
        machine | {"instructions": ", ".join(machine["instructions"])},
        **{key: f"{seconds:.2f}" for key, seconds in read("speed")["start_up"].items()},
        good_auto=good_share(verdicts("own-readings")["default-auto-factual"]["current"]),
        good_exact=good_share(verdicts("own-readings")["factual"]["current"]),
        avx2_processor=avx2["machine"]["processor"],
        **{f"avx2_{name}": f"{own['seconds']:.2f}" for name, own in avx2["cases"].items()},
        **second_model_figures(),
        llama=cases["llama.cpp"]["version"],
        optimum=cases["openvino"]["version"],
        one_style=f"{cases['nine-styles']['one_style']:.2f}",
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
