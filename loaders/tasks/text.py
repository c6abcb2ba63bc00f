"""Loaders of the text tasks."""

import pyarrow as pa

from mlebench_hub.loaders.columns import FLOAT, INTEGER, TEXT, Batches, split_words
from mlebench_hub.loaders.folder import Folder
from mlebench_hub.loaders.labels import BINARY, Classes, sample_columns
from mlebench_hub.loaders.loader import File, Holdout, Loader
from mlebench_hub.loaders.readers import Csv, Json, JsonLines, Lines, read_all, sample_ids
from mlebench_hub.loaders.steps import Derive, Format, Join, Pipeline

AI4CODE = Loader(
    train=Pipeline(Csv("train_orders.csv"), [Join(Csv("train_ancestors.csv"), on="{id}")]),
    test=sample_ids(),
    steps=[Derive("cell_order", "cell_order", split_words)],
    text=["id", "ancestor_id", "parent_id"],
    labels={"cell_order": pa.list_(TEXT)},
    media={"notebook": File("{split}/{id}.json")},
    holdout=Holdout("ancestor_id"),
)

BILLION_WORD = Loader(
    train=Lines("train_v2.txt.zip/train_v2.txt", "sentence"),
    test=Csv("test_v2.txt.zip/test_v2.txt"),
    text=["sentence"],
)

CHAII = Loader(
    text=["id", "context", "question"],
    labels={"answer_text": TEXT, "answer_start": INTEGER},
    holdout=Holdout("context"),
)

CHATBOT_ARENA = Loader(
    text=["prompt", "response_a", "response_b"],
    labels=dict.fromkeys(["winner_model_a", "winner_model_b", "winner_tie"], BINARY),
    holdout=Holdout("prompt"),
)

ESSAY_SCORING = Loader(text=["essay_id", "full_text"], labels={"score": Classes()})

FACEBOOK_KEYWORDS = Loader(
    text=["Title", "Body"],
    labels={"Tags": Classes(separator=" ")},
    holdout=Holdout("Title"),  # a question that is repeated has the same title
)

GOOGLE_QUEST = Loader(
    text=["question_title", "question_body", "question_user_name", "answer", "answer_user_name"],
    targets=["question_*", "answer_*"],  # the thirty that only train has
    holdout=Holdout("question_body"),
)

INSULTS = Loader(text=["Comment"], labels={"Insult": BINARY}, holdout=Holdout("Comment"))

JIGSAW_BIAS = Loader(
    text=["comment_text"],
    labels={"target": FLOAT},
    targets=[  # the identities that the metric needs
        *("male", "female", "homosexual_gay_or_lesbian", "christian", "jewish", "muslim"),
        *("black", "white", "psychiatric_or_mental_illness"),
    ],
)

_TOXICITIES = ["toxic", "severe_toxic", "obscene", "threat", "insult", "identity_hate"]
JIGSAW_TOXIC = Loader(text=["id", "comment_text"], labels=dict.fromkeys(_TOXICITIES, BINARY))

_PHRASES = Csv("{split}.tsv.zip/{split}.tsv", separator="\t")
MOVIE_REVIEWS = Loader(
    train=_PHRASES,
    test=_PHRASES,
    text=["Phrase"],
    labels={"Sentiment": Classes()},
    holdout=Holdout("SentenceId"),
)

_SPAN = {"start_token": INTEGER, "end_token": INTEGER}
_ANNOTATION = {
    "yes_no_answer": TEXT,
    "long_answer": pa.struct({**_SPAN, "candidate_index": INTEGER}),
    "short_answers": pa.list_(pa.struct(_SPAN)),
    "annotation_id": pa.uint64(),
}
_QUESTION = {
    "example_id": TEXT,
    "question_text": TEXT,
    "document_text": TEXT,
    "long_answer_candidates": pa.list_(pa.struct({**_SPAN, "top_level": pa.bool_()})),
}
_ANSWER = {"annotations": pa.list_(pa.struct(_ANNOTATION))}
_TEXT_ID = {"annotation_id": TEXT}  # too large for a tensor
NATURAL_QUESTIONS = Loader(
    train=JsonLines("simplified-nq-train.jsonl", {**_QUESTION, "document_url": TEXT, **_ANSWER}),
    test=JsonLines("simplified-nq-test.jsonl", _QUESTION),
    text=["example_id", "question_text", "document_text"],
    labels={"annotations": pa.list_(pa.struct(_ANNOTATION | _TEXT_ID))},
    holdout=Holdout("document_url", strict=False),
)


def _normalization(language: str) -> Loader:
    return Loader(
        train=Csv(f"{language}_train.csv.zip/{language}_train.csv"),
        test=Csv(f"{language}_test_2.csv.zip/{language}_test_2.csv"),
        steps=[Format("id", "{sentence_id}_{token_id}")],
        text=["id", "before"],
        labels={"after": TEXT, "class": Classes()},
        holdout=Holdout("sentence_id"),
    )


NORMALIZATION_ENGLISH = _normalization("en")
NORMALIZATION_RUSSIAN = _normalization("ru")


def _pizza_requests(folder: Folder, split: str) -> Batches:
    """Train's other fields were gathered after the outcome, and some state it."""
    known_in_advance = read_all(Json("test.json"), folder).column_names
    return Json("train.json", [*known_in_advance, "requester_received_pizza"])(folder, split)


PIZZA = Loader(
    train=_pizza_requests,
    test=Json("test.json"),
    text=["request_id", "request_title", "request_text_edit_aware", "requester_username"],
    labels={"requester_received_pizza": BINARY},
    leaks=["giver_username_if_known"],
)

SPOOKY_AUTHOR = Loader(text=["id", "text"], labels={"author": Classes(sample_columns)})

TWEET_SENTIMENT = Loader(text=["textID", "text"], labels={"selected_text": TEXT})

US_PATENT = Loader(
    text=["id", "anchor", "target", "context"], labels={"score": FLOAT}, holdout=Holdout("anchor")
)
