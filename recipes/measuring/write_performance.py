"""Write `docs/performance.md` from the files in `results` and the text in `data/performance_template.md`."""

from string import Template
from typing import Any

from recipes.measuring.readings import good_share, verdicts
from recipes.measuring.write_results import ROOT, figures_table, read, table

PAGE = ROOT / "docs" / "performance.md"
CASES = {
    "two-models": "`default`",
    "with-voice": "`default`, with `negative` too",
    "default": "`default` without its second model",
    "release": "`default` of 0.1.0",
    "concap": "`concap`, trained with CIDEr as its reward",
    "release-concap": "The same, in 0.1.0",
    "fast": "`fast`",
}
BESIDE_PEERS = {
    "default": "`default` without its second model",
    "llama.cpp": "llama.cpp, Q8_0",
    "openvino-int8": "OpenVINO's own pipeline, int8",
    "openvino": "OpenVINO's own pipeline, float32",
    "nine-styles": "Nine styles in one call",
}
RUNTIMES = {"ours": "Ours, int8", "onnxruntime-int8": "ONNX Runtime, int8", "openvino": "OpenVINO, float32"}


def speed_table(cases: dict[str, Any], titles: dict[str, str]) -> str:
    first = cases[next(iter(titles))]

    def row(title: str, own: dict[str, Any]) -> list[Any]:
        cider = own["cider"] if own["photos"] == first["photos"] else None
        times = [f"{own['seconds'] / unit:.2f}" for unit in (1, first["seconds"])]
        return [title, own["photos"], own["batch_size"], *times, f"{own['gigabytes']:.2f}", own["length"], cider]

    headings = ["Case", "Photos", "Batch", "Seconds a photo", "Times the first's", "Peak GB", "Words", "CIDEr"]
    return table(headings, (row(title, cases[key]) for key, title in titles.items()))


def stages_table(cases: dict[str, Any]) -> str:
    split = {title: case["stages"] for title, case in cases.items()}
    rows = (
        [title, *(f"{1000 * own['seconds']:.0f} ({1000 * own['limit']:.0f})" for own in stages.values())]
        for title, stages in split.items()
    )
    return table(["Case", *map(str.capitalize, next(iter(split.values())))], rows)


def page() -> str:
    vnni, avx2, costs, processes = map(read, ("speed", "speed-avx2", "style-costs", "processes"))
    machine, cases = vnni["machine"], vnni["cases"]
    quality = {
        "With VNNI": read("default-auto")["factual"],
        "Without VNNI": read("default-auto-avx2")["factual"],
        "In bfloat16": read("factual"),
    }
    keys = ("photos", "cider", "length", "whole_sentences", "chair_s")
    return Template((ROOT / "recipes" / "data" / "performance_template.md").read_text(encoding="utf-8")).substitute(
        machine | {"instructions": ", ".join(machine["instructions"])},
        **{key: f"{seconds:.1f}" for key, seconds in avx2["start_up"].items()},
        **{f"avx2_{key}": avx2["machine"][key] for key in ("processor", "threads", "torch")},
        **{f"batch_{key}": count for key, count in read("batches").items()},
        processes_gain=f"{processes['two'] / processes['one']:.2f}",
        good_auto=good_share(verdicts("own-readings")["default-auto-factual"]["current"]),
        good_exact=good_share(verdicts("own-readings")["factual"]["current"]),
        llama=cases["llama.cpp"]["version"],
        optimum=cases["openvino"]["version"],
        one_style=f"{cases['nine-styles']['one_style']:.2f}",
        int8=f"{machine['gigaflops']['int8']:,.0f}",
        avx2_int8=f"{avx2['machine']['gigaflops']['int8']:,.0f}",
        cost_pictures=costs["pictures"],
        costs=table(
            ["Style", "Seconds a picture", "Peak GB"], ([name, *own.values()] for name, own in costs["cases"].items())
        ),
        avx2_speed=speed_table(avx2["cases"], CASES),
        speed=speed_table(cases, BESIDE_PEERS),
        stages=stages_table(
            {
                "`default`, without VNNI": avx2["cases"]["two-models"],
                "SmolVLM alone, without VNNI": avx2["cases"]["default"],
                "SmolVLM alone, with VNNI": cases["default"],
            }
        ),
        runtimes=table(
            ["Encoder", *RUNTIMES.values()], ([name, *map(own.get, RUNTIMES)] for name, own in read("runtimes").items())
        ),
        quality=figures_table("`factual`", quality.items(), keys),
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
