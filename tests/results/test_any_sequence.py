"""After any sequence of runs, kills, edits and moves, each picture has exactly its rows, and no edit is lost."""

import os
import random
import shutil
from contextlib import suppress

import pytest
from result_files import KINDS, correct, picture, read, save_again, to, visible, write_tar

from hf_prompt_caption.results.state import State


class Killed(BaseException):
    pass


def kill_soon(patch, chance):
    """At any step of writing, after which nothing more is written."""
    left = chance.randrange(25)

    def deadly(real):
        def step(*arguments, **keywords):
            nonlocal left
            left -= 1
            if left < 0:
                raise Killed
            return real(*arguments, **keywords)

        return step

    for owner, name in ((State, "commit"), (os, "fsync"), (os, "replace")):
        patch.setattr(owner, name, deadly(getattr(owner, name)))


class World:
    """An album and one destination, with what should be in it."""

    def __init__(self, caption, home, kind, chance, before_batch, monkeypatch):
        self.caption, self.home, self.kind, self.chance = caption, home, kind, chance
        self.before_batch, self.monkeypatch = before_batch, monkeypatch
        self.pictures, self.edits, self.step = {}, {}, 0  # By name, a picture's word; by a person's text, the same.
        self.named = {}  # By a person's text, the other picture that they were told now stands beside it.
        self.album = home / "album"
        self.album.mkdir(parents=True)
        for name in "abc":
            self.draw(f"{name}.jpg")

    def draw(self, name):
        self.step += 1
        self.pictures[name] = f"picture-{self.step}"
        (self.album / name).write_bytes(picture(self.pictures[name]))

    def any_name(self):
        return self.chance.choice(sorted(self.pictures))

    def rows(self):
        return read(self.kind, self.home)

    def command(self, *flags):
        return self.caption(self.album, *to(self.kind, self.home), "--batch-size", 1, *flags)

    def add(self):
        self.draw(f"{self.chance.choice('abcdefgh')}.jpg")

    def delete(self):
        if len(self.pictures) > 1:
            name = self.any_name()
            (self.album / name).unlink()
            del self.pictures[name]

    def rename(self):
        """To a free name, or in exchange for another's."""
        old, new = self.any_name(), f"{self.chance.choice('abcdefgh')}.jpg"
        moved = {new: self.pictures.pop(old)}
        (self.album / old).unlink()
        if new in self.pictures:
            moved[old] = self.pictures[new]
        for name, word in moved.items():
            (self.album / name).write_bytes(picture(word))
        self.pictures |= moved

    def move_album(self):
        if not self.kind.startswith("out."):
            self.move_all()
        else:
            self.album = self.album.rename(self.album.with_name(f"album {self.step}-{self.chance.random()}"))

    def move_all(self):
        inside = self.album.is_relative_to(self.home)
        self.home = self.home.rename(self.home.with_name(f"home {self.chance.random()}"))
        self.album = self.home / self.album.name if inside else self.album

    def move_results(self):
        if self.kind.startswith("out."):
            home = self.home.parent / f"elsewhere {self.chance.random()}" / "deeper"
            home.mkdir(parents=True)
            for path in [*self.home.glob("*out.*")]:
                shutil.move(path, home)
            self.home = home

    def edit(self):
        if self.rows():
            name, old = self.chance.choice(self.rows())
            if [one for one, _ in self.rows()].count(name) == 1:
                self.step += 1
                self.edits[f"Mine {self.step}."] = self.named.get(old) or self.edits.get(old, old[3:-1])
                self.edits.pop(old, None)
                correct(self.kind, self.home, name, f"Mine {self.step}.")

    def save(self):
        save_again(self.kind, self.home, self.chance)

    def kill(self):
        with self.monkeypatch.context() as patch, suppress(Killed):
            kill_soon(patch, self.chance)
            self.command(*self.chance.choice([[], ["--refresh"]]))

    def ask_for_another_style(self):
        if any(text.startswith("Of ") and name in self.pictures for name, text in self.rows()):
            before = visible(self.home)
            assert self.command("--style", "negative")[0] == 2
            assert visible(self.home) == before

    def run_with_a_stale_copy(self):
        """The file is opened before one batch, and is saved with an edit before a later one."""
        for _ in range(3):
            self.add()
        path, copies = self.home / self.kind, []

        def open_then_save(batch):
            if not path.is_file():
                return
            if copies and self.chance.random() < 0.7:
                path.write_bytes(copies[0])
                self.edit()
                copies[0] = path.read_bytes()
            elif not copies:
                copies.append(path.read_bytes())

        self.before_batch.append(open_then_save)
        self.run()
        self.before_batch.clear()

    def run(self):
        flags = self.chance.choice([[], ["--refresh"]])
        status, _, told = self.command(*flags)
        assert status == 0, told
        rows = self.rows()
        assert sorted(name for name, _ in rows if name in self.pictures) == sorted(self.pictures)
        for name, text in rows:
            if text not in self.edits:
                assert text == f"Of {self.pictures[name]}." if name in self.pictures else not flags
            elif self.edits[text] != self.pictures.get(name):
                assert name in told, (name, told)
                self.named[text] = self.pictures.get(name, self.named.get(text))


ACTIONS = (
    "run run run kill kill edit edit save add add delete rename rename move_album move_results "
    "ask_for_another_style run_with_a_stale_copy"
).split()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 2))))
def test_photos(caption, tmp_path, before_batch, monkeypatch, kind, seed):
    monkeypatch.setattr("hf_prompt_caption.results.result_file._SETTLING", 0)
    world = World(caption, tmp_path / "home", kind, random.Random(f"{kind}{seed}"), before_batch, monkeypatch)
    for _ in range(40):
        getattr(world, world.chance.choice(ACTIONS))()
        assert world.edits.keys() <= {text for _, text in world.rows()}
    world.run()


@pytest.mark.parametrize("kind", ["out.csv", "out.jsonl", "out.parquet"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 2))))
def test_shards(caption, tmp_path, before_batch, monkeypatch, kind, seed):
    chance, edits = random.Random(f"{kind}{seed}"), {}
    shards = {"0.tar": ["a", "b", "c"], "1.tar": ["d", "e"]}
    command = [f"{tmp_path}/*.tar", "--output", tmp_path / kind, "--batch-size", 2]
    for step in range(25):
        action, name = chance.choice("run run kill edit insert drop shuffle rename".split()), chance.choice([*shards])
        words = shards[name]
        if action == "insert":
            words.insert(chance.randrange(len(words) + 1), f"new-{step}")
        elif action == "drop" and len(words) > 1:
            words.pop(chance.randrange(len(words)))
        elif action == "shuffle":
            chance.shuffle(words)
        elif action == "rename":
            (tmp_path / name).unlink(missing_ok=True)
            shards[f"{chance.randrange(10)}-{step}.tar"] = shards.pop(name)
        for name, words in shards.items():
            write_tar(tmp_path / name, {f"{word}.png": picture(word) for word in words})
        if action == "edit" and read(kind, tmp_path):
            name, old = chance.choice(read(kind, tmp_path))
            edits[f"Mine {step}."] = edits.pop(old, old[3:-1])
            correct(kind, tmp_path, name, f"Mine {step}.")
        elif action == "kill":
            with monkeypatch.context() as patch, suppress(Killed):
                kill_soon(patch, chance)
                caption(*command)
        elif action == "run":
            assert caption(*command, "--refresh")[0] == 0
            there = {f"{name}#{row}": word for name, words in shards.items() for row, word in enumerate(words)}
            gone = {text for text, word in edits.items() if word not in there.values()}
            rows = [(name, edits.get(text, text[3:-1])) for name, text in read(kind, tmp_path) if text not in gone]
            assert sorted(rows) == sorted(there.items())
            assert not [name for name, text in read(kind, tmp_path) if text in gone and name in there]
        assert edits.keys() <= {text for _, text in read(kind, tmp_path)}
