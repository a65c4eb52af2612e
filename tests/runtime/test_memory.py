import sys

import pytest
import torch

from hf_prompt_caption.runtime.memory import release_files

SIZE = 2**23


def mapped_kilobytes():
    with open("/proc/self/status") as status:
        return sum(int(line.split()[1]) for line in status if line.startswith(("RssFile", "RssShmem")))


@pytest.mark.skipif(sys.platform != "linux", reason="it does nothing elsewhere")
def test_a_files_pages_are_let_go_and_no_value_changes(tmp_path):
    (tmp_path / "weights").write_bytes(torch.ones(SIZE).numpy().tobytes())
    weight, in_memory = torch.from_file(str(tmp_path / "weights"), size=SIZE), torch.ones(SIZE)
    assert weight.sum() == SIZE
    before = mapped_kilobytes()
    release_files([weight.data_ptr()])
    assert before - mapped_kilobytes() > 0.9 * weight.nbytes / 1024
    weight[0] = 2.0
    for tensor in (weight, in_memory):
        release_files([tensor.data_ptr()])
    assert (weight.sum(), in_memory.sum()) == (SIZE + 1, SIZE)
