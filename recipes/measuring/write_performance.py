"""Write `docs/performance.md` from the files in `results` and the text in `data/performance_template.md`."""

from string import Template
from typing import Any

from hf_prompt_caption.modeling.backbones.blip import BlipBackbone
from recipes.building.build_fast import IMAGE_SIZE
from recipes.measuring.readings import good_share, verdicts
from recipes.measuring.write_results import ROOT, read, table
from recipes.photos import RESULTS, read_jsonl

PAGE = ROOT / "docs" / "performance.md"
CASES = {
    "two-models": "`default`",
    "with-voice": "`default`, with `negative` too",
    "default": "`default` without its second model",
    "release": "`default` of 0.1.0",
    "concap": "`concap`, trained with CIDEr as its reward",
    "release-concap": "The same, in 0.1.0",
    "fast": "`fast`",
    "llama.cpp": "Plain SmolVLM in llama.cpp, Q8_0",
    "openvino-int8": "Plain SmolVLM in OpenVINO's own pipeline, int8",
}
RUNTIMES = {"ours": "Ours", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}


def speed_table(cases: dict[str, Any]) -> str:
    first = cases["two-models"]

    def row(title: str, own: dict[str, Any]) -> list[Any]:
        cider = own["cider"] if own["photos"] == first["photos"] else None
        times = [f"{own['seconds'] / unit:.2f}" for unit in (1, first["seconds"])]
        return [title, own["photos"], own["batch_size"], *times, f"{own['gigabytes']:.2f}", own["length"], cider]

    headings = ["Case", "Photos", "Batch", "Seconds a photo", "Times the first's", "Peak GB", "Words", "CIDEr"]
    return table(headings, (row(title, cases[key]) for key, title in CASES.items() if key in cases))


def stages_table(cases: dict[str, Any]) -> str:
    def cell(seconds: float, limit: float | None) -> str:
        return f"{1000 * seconds:.0f}" + ("" if limit is None else f" ({1000 * limit:.0f})")

    def row(title: str, stages: dict[str, Any]) -> list[str]:
        seconds, limit = (sum(own[key] or 0 for own in stages.values()) for key in ("seconds", "limit"))
        return [title, *(cell(**own) for own in stages.values()), f"{seconds / limit:.1f}" if limit else ""]

    split = {title: case["stages"] for title, case in cases.items()}
    headings = ["Case", *map(str.capitalize, next(iter(split.values()))), "All, in times the limit"]
    return table(headings, (row(*own) for own in split.items()))


def runtimes_table() -> str:
    rows = (
        [name, *("{milliseconds} ({error}%)".format(**own[runtime]) for runtime in RUNTIMES)]
        for name, own in read("runtimes")["encoders"].items()
    )
    return table(["Encoder", *RUNTIMES.values()], rows)


def precision_figures() -> dict[str, Any]:
    systems = verdicts("plain-readings")["factual"]
    rounded, exact = (
        read_jsonl(RESULTS / f"captions/plain/{name}.jsonl.bz2") for name in ("factual", "factual.float32")
    )
    exact_captions = {row["file_name"]: row["caption"] for row in exact}
    return {
        "good_rounded": good_share(systems["current"]),
        "good_exact": good_share(systems["float32"]),
        "same_captions": sum(row["caption"] == exact_captions[row["file_name"]] for row in rounded),
    }


def page() -> str:
    speed, avx2, costs, processes = map(read, ("speed", "speed-avx2", "style-costs", "processes"))
    machine, cases = speed["machine"], speed["cases"]
    split = {CASES[name]: cases[name] for name in ("two-models", "default", "release")}
    ocr = read("runtimes")["ocr"]
    return Template((ROOT / "recipes" / "data" / "performance_template.md").read_text(encoding="utf-8")).substitute(
        machine | {"instructions": ", ".join(machine["instructions"])},
        **{key: f"{seconds:.2f}" for key, seconds in speed["start_up"].items()},
        **{f"avx2_{key}": f"{seconds:.2f}" for key, seconds in avx2["start_up"].items()},
        **{f"{model}_{kind}": time for model, own in ocr.items() for kind, time in own.items()},
        **{f"batch_{key}": count for key, count in read("batches").items()},
        **precision_figures(),
        fast_size=IMAGE_SIZE,
        second_size=BlipBackbone.quick_image_size,
        processes_gain=f"{processes['two'] / processes['one']:.2f}",
        cost_pictures=costs["pictures"],
        costs=table(
            ["Style", "Seconds a picture", "Peak GB"], ([name, *own.values()] for name, own in costs["cases"].items())
        ),
        speed=speed_table(cases),
        avx2_speed=speed_table(avx2["cases"]),
        stages=stages_table(split | {"`default`, without VNNI": avx2["cases"]["two-models"]}),
        runtimes=runtimes_table(),
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
