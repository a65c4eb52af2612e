"""Caption a Parquet data set on a Ray cluster. It needs `pip install "ray[data]"`.

    python examples/ray_data.py photos.parquet --output captions --workers 4 --gpus 1

Without RAY_ADDRESS, Ray starts a cluster on this machine. Unlike `prompt-caption caption`, it does not resume.
"""

import argparse

import pyarrow
import ray

from hf_prompt_caption import PromptCaptionModel, PromptCaptionPipeline, bundled


class Captioner:
    """Each worker loads the model once."""

    def __init__(self, model: str, style: str, column: str) -> None:
        self.pipeline = PromptCaptionPipeline(PromptCaptionModel.from_pretrained(model, lazy=True), style=style)
        self.column = column

    def __call__(self, rows: pyarrow.Table) -> pyarrow.Table:
        """A picture is its file's bytes, or a record of the `datasets` library. One that is unreadable gets `error`."""
        pictures, errors = {}, [None] * len(rows)
        for number, cell in enumerate(rows[self.column].to_pylist()):
            try:
                content = cell["bytes"] if isinstance(cell, dict) else cell
                pictures[number] = self.pipeline.preprocess({"image": {"bytes": content or b"", "path": None}})
            except (OSError, ValueError, TypeError) as error:
                errors[number] = str(error)
        captions = [None] * len(rows)
        results = self.pipeline.forward([*pictures.values()]) if pictures else []
        for number, written in zip(pictures, results, strict=True):
            captions[number] = self.pipeline.postprocess(written)[0]["generated_text"]
        rows = rows.drop_columns(self.column)
        for name, cells in (("generated_text", captions), ("error", errors)):
            rows = rows.append_column(name, pyarrow.array(cells, pyarrow.string()))
        return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="a Parquet file, or a folder of them")
    parser.add_argument("--output", required=True, help="a folder for Parquet files")
    parser.add_argument("--model", default=bundled(), help="a folder that every node has, or a Hub id")
    parser.add_argument("--style", default="factual")
    parser.add_argument("--image-column", default="image")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--gpus", type=float, default=0, help="for each worker")
    args = parser.parse_args()
    captioned = ray.data.read_parquet(args.data).map_batches(
        Captioner,
        fn_constructor_args=(args.model, args.style, args.image_column),
        compute=ray.data.ActorPoolStrategy(size=args.workers),
        num_gpus=args.gpus,
        batch_size=8,
        batch_format="pyarrow",
    )
    captioned.write_parquet(args.output)
