"""Asking the editor a question about some words, which it has learned to answer with yes or no."""

from dataclasses import dataclass

from ..captioning.records import Candidate, Picture, Prompt
from ..generation.decoding import Decoding
from ..generation.rows import SearchSettings
from ..modeling.style import Adapter
from ..modeling.style_bank import EDITOR
from .evidence import token_scores
from .local import LocalWriter

YES, NO = "Yes.", "No."
QUESTIONS = {  # By the name of the task in `config.editor_tasks`.
    "descriptions": "Does it ask only for a manner?",
    "judging": "Does it judge a person?",
}
_LEAST_ODDS = {"descriptions": -2.0, "judging": 0.5}  # As logarithms, chosen on cases outside the test split.


@dataclass(frozen=True)
class Question:
    writer: LocalWriter
    task: str

    def __call__(self, text: str) -> bool:
        return self.log_odds(text) > _LEAST_ODDS[self.task]

    def log_odds(self, text: str) -> float:
        settings = SearchSettings(Decoding().settings({}))
        prompt = Prompt(Picture(), settings, Adapter(lora=EDITOR), QUESTIONS[self.task], reworded=text)
        yes, no = token_scores(self.writer, prompt, [Candidate(YES), Candidate(NO)])
        return no.surprises[0] - yes.surprises[0]


def question(writer: LocalWriter, task: str) -> Question | None:
    """None if the model's editor has not learned the task."""
    has_learned = writer.model.style_bank.editor is not None and task in writer.model.config.editor_tasks
    return Question(writer, task) if has_learned else None
