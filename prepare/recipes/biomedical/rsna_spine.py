from collections.abc import Sized
from random import Random

from mlebench_hub.formats.text import TEXT
from mlebench_hub.prepare import Output, Source, holdout_groups
from mlebench_hub.prepare.recipes.biomedical._scans import scan_files
from mlebench_hub.prepare.splits import partition

ID = "StudyInstanceUID"
LABELS = ["patient_overall", "C1", "C2", "C3", "C4", "C5", "C6", "C7"]
TRAIN_SHARE = 0.1  # this is intended: the reference tests on 90% of the studies


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    studies, boxes = raw.read_csv("train.csv"), raw.read_csv("train_bounding_boxes.csv")
    masked = {mask.stem for mask in raw.glob("segmentations/*.nii")}
    if fixed:  # not the drawn tenth: replaying its draws would tell which test studies have boxes
        train, test = holdout_groups(studies, by=ID, test_size=0.1)
        with_boxes, with_mask = train[ID].tolist(), list(masked & set(train[ID]))
    else:
        drawn, with_boxes, with_mask = _draw_train(studies[ID].tolist(), set(boxes[ID]), masked)
        train, test = partition(studies, is_test=~studies[ID].isin(drawn))
    rows = test.melt(ID, LABELS, var_name="prediction_type", value_name="fractured")
    answers = rows.assign(row_id=rows[ID] + "_" + rows["prediction_type"].astype(TEXT))

    out.public.write_csv("train.csv", train)
    out.public.write_csv("train_bounding_boxes.csv", boxes[boxes[ID].isin(with_boxes)])
    out.public.write_csv("test.csv", answers.drop(columns="fractured"))
    out.public.write_csv("sample_submission.csv", answers[["row_id"]].assign(fractured=0.5))
    out.public.copy(raw.files("segmentations/{}.nii", with_mask), into="segmentations")
    out.public.copy(scan_files(raw, "train_images", train[ID]), into="train_images")
    out.public.copy(scan_files(raw, "train_images", test[ID]), into="test_images")
    out.private.write_csv("answers.csv", answers)


def _draw_train(
    studies: list[str], boxed: set[str], masked: set[str]
) -> tuple[set[str], list[str], list[str]]:
    """The train studies, then those of them that keep their boxes, and that keep their mask."""
    draw = Random(0).sample
    both = draw(sorted(boxed & masked), _share(boxed & masked))
    only_mask = draw(sorted(masked - boxed), _share(masked) - len(both))
    only_boxes = draw(sorted(boxed - masked), _share(boxed) - len(both))
    annotated = {*both, *only_mask, *only_boxes}
    others = [study for study in studies if study not in annotated]
    plain = draw(others, _share(studies) - len(annotated))
    return annotated.union(plain), both + only_boxes, both + only_mask


def _share(studies: Sized) -> int:
    return round(len(studies) * TRAIN_SHARE)
