"""Which pictures travel between the processes of a launch. Threads stand in for them."""

import io
import pickle
import threading
from types import SimpleNamespace

import pytest
import tiny
from result_files import write_tar

from hf_prompt_caption.results import processes
from hf_prompt_caption.results.captioner import Outcome
from hf_prompt_caption.results.shards import ShardReader

PROCESSES = 3


class Sizes:
    """A captioner whose caption is the picture's bytes' digest."""

    batch_size = 2

    def __call__(self, photos, coming, thumbnails):
        return [Outcome([{"caption": hash(photo.content)}]) for photo in photos]


class Elsewhere(ShardReader):
    """A machine on which the shard's path holds something else, or nothing."""

    def photos(self, source, problems):
        return (row._replace(location=row.location.replace("other", "shard")) for row in self._other(source, problems))

    def _other(self, source, problems):
        return super().photos(source.replace("shard.tar", "other.tar"), problems)


def write_shard(path, seeds):
    files = {}
    for row, seed in enumerate(seeds):
        tiny.photo(seed).save(file := io.BytesIO(), "PNG")
        files[f"{row}.png"] = file.getvalue()
    write_tar(path, files)


@pytest.fixture
def sent(monkeypatch):
    """The bytes of all that is broadcast."""
    barrier, slots, sent = threading.Barrier(PROCESSES, timeout=30), [None] * PROCESSES, bytearray()

    def exchange(given):
        slots[int(threading.current_thread().name.partition("rank ")[2] or 0)] = given
        barrier.wait()
        all_given = list(slots)
        barrier.wait()
        return all_given

    def broadcast(given):
        sent.extend(pickle.dumps(given))
        return exchange(given)[0]

    monkeypatch.setattr(processes, "broadcast_object_list", broadcast)
    monkeypatch.setattr(processes, "gather_object", lambda given: [one for own in exchange(given) for one in own])
    return sent


@pytest.mark.parametrize("last_machine", ["has it", "lacks it", "has another"])
def test_a_process_reads_its_own_rows_and_is_sent_only_a_shard_that_it_lacks(sent, tmp_path_factory, last_machine):
    folder = tmp_path_factory.mktemp("data")
    write_shard(folder / "shard.tar", range(15))
    if last_machine == "has another":
        write_shard(folder / "other.tar", [*range(10), *range(20, 25)])
    readers = [ShardReader, ShardReader, ShardReader if last_machine == "has it" else Elsewhere]
    states = [
        SimpleNamespace(process_index=rank, num_processes=PROCESSES, destroy_process_group=lambda: None)
        for rank in range(PROCESSES)
    ]
    first, *others = (
        processes.SharedCaptioner(Sizes(), state, reader(None, None, None))
        for state, reader in zip(states, readers, strict=True)
    )
    threads = [threading.Thread(target=one.serve, name=f"rank {rank}") for rank, one in enumerate(others, 1)]
    for thread in threads:
        thread.start()
    photos = list(ShardReader(None, None, None).photos(str(folder / "shard.tar"), []))
    del photos[3]  # It has its caption already.
    outcomes = [one for start in (0, 6, 12) for one in first(photos[start : start + 6], (), False)]
    first.dismiss()
    for thread in threads:
        thread.join()
    assert outcomes == Sizes()(photos, (), False)
    assert any(photo.content in sent for photo in photos) == (last_machine != "has it")
