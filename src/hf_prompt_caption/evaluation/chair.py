"""CHAIR (Rohrbach et al., 2018): how often captions name an object that is not in the photo."""

import re
from collections.abc import Collection, Iterable, Sequence

from ..text.words import PERSONS

# COCO's 80 classes, each with its other names. The lists are model-written, and are not the paper's.
_CLASSES = """
    airplane, aeroplane, plane, jet, airliner, jetliner, aircraft, biplane; apple; backpack, rucksack; banana;
    baseball bat, bat; baseball glove, mitt; bear, panda; bed; bench; bicycle, bike;
    bird, duck, goose, geese, seagull, gull, pigeon, parrot, owl, swan, pelican, ostrich, eagle, hawk, crow, penguin;
    boat, ship, sailboat, canoe, kayak, ferry, yacht, rowboat, motorboat; book; bottle; bowl; broccoli; bus, minibus;
    cake, cupcake, cheesecake; car, taxi, van, minivan, suv, jeep, automobile; carrot; cat, kitten, kitty;
    cell phone, cellphone, phone, smartphone, telephone; chair, stool, armchair, recliner; clock; couch, sofa, loveseat;
    cow, cattle, bull, calf, calves, ox, oxen; cup, mug; dining table, table, desk; dog, puppy, terrier, poodle, pug;
    donut, doughnut; elephant; fire hydrant, hydrant; fork; frisbee; giraffe; hair drier, hair dryer, blow dryer;
    handbag, purse; horse, pony, foal; keyboard; kite; knife, knives; laptop, computer; microwave, microwave oven;
    motorcycle, motorbike, motor bike, motor cycle, dirt bike, scooter, moped; mouse, mice, computer mouse; orange;
    oven, stove; parking meter; person; pizza; potted plant, houseplant; refrigerator, fridge, freezer;
    remote, controller; sandwich, burger, hamburger; scissors; sheep, lamb, ram, goat; sink; skateboard, skate board;
    skis, ski; snowboard, snow board; spoon; sports ball, ball; stop sign; suitcase, luggage; surfboard, surf board;
    teddy bear, stuffed animal, stuffed bear; tennis racket, racket, racquet; tie, necktie; toaster, toaster oven;
    toilet, urinal, toilet bowl; toothbrush; traffic light, stoplight, stop light, traffic signal; train, locomotive,
    tram, train car, passenger train; truck, pickup; tv, television, monitor, computer monitor, computer screen;
    umbrella, parasol; vase; wine glass; zebra; hot dog, hotdog
"""
_NOT_OBJECTS = "bus stop, train track, train station, ski slope, ski lift, ski pole, toilet paper, orange juice"
_COLOUR = re.compile(r"\borange(?= (?!(?:on|in|is|next|sit\w*|with|slices?)\b)\w)")


def _spellings(name: str) -> list[str]:
    return [name, f"{name}s", f"{name}es", re.sub(r"y$", "ies", name)]


def _plain(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


class Chair:
    """Finds COCO's objects in text under any of their names, and any other `labels` under their own."""

    def __init__(self, labels: Iterable[str]) -> None:
        groups = [[_plain(name) for name in group.split(",")] for group in _CLASSES.split(";")]
        names: dict[str, str | None] = {_plain(label): _plain(label) for label in labels if _plain(label)}
        names |= dict.fromkeys(PERSONS, "person") | dict.fromkeys(_NOT_OBJECTS.split(", "))
        names |= {name: group[0] for group in groups for name in group}
        self._names = {spelling: thing for name, thing in names.items() for spelling in _spellings(name)} | names
        self._pattern = re.compile(rf"\b(?:{'|'.join(sorted(self._names, key=len, reverse=True))})\b")

    def mentions(self, text: str) -> list[str]:
        plain = _COLOUR.sub("", re.sub(r"\b(?:baby|adult|mother) (?=elephant|giraffe|zebra|bear)", "", _plain(text)))
        return [thing for name in self._pattern.findall(plain) if (thing := self._names[name])]

    def score(
        self, captions: Sequence[str], objects: Sequence[Collection[str]], references: Sequence[Sequence[str]]
    ) -> dict[str, float]:
        """As in the paper, an object is present if it is labelled or a reference names it."""
        wrong = []
        for caption, labels, texts in zip(captions, objects, references, strict=True):
            present = {thing for text in (*labels, *texts) for thing in self.mentions(text)}
            wrong.append([thing not in present for thing in self.mentions(caption)])
        return {
            "chair_s": 100 * sum(map(any, wrong)) / len(wrong),
            "chair_i": 100 * sum(map(sum, wrong)) / max(sum(map(len, wrong)), 1),
        }
