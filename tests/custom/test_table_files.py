"""Tables as people save them give the clean file's task, or a message that names the cause."""

import io
import re

import openpyxl
import pytest

from support.table_tasks import CONFIG, TableTask, lesions, pictures

TABLE = lesions()
CLEAN = TABLE.to_csv(index=False)
LINES = CLEAN.splitlines()
NO_FILES = CONFIG.replace("files =", "# files =")


def workbook(*sheets, as_numbers=False):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets:
        page = book.create_sheet(name)
        for row in rows:
            page.append(row)
        for key, _, size, _, label in (
            list(page.rows)[3:] if as_numbers and name == "Labels" else ()
        ):
            key.value, key.number_format = int(key.value), "0000"
            size.value, label.value = float(size.value), int(label.value)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


ROWS = [list(TABLE.columns), *TABLE.to_numpy().tolist()]
TYPED = TABLE.astype({"size": float, "malignant": int, "site": "category"})
SAME = {
    "BOM and CRLF": ("\ufeff" + CLEAN.replace("\n", "\r\n")).encode(),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "decimal commas": ("sep=;\n" + CLEAN.replace(",", ";").replace(".", ",")).encode(),
    "empty rows and columns": "".join(f",{row},,\n" for row in [*LINES, ",,,,", ",,,,"]).encode(),
    "short empty rows": (CLEAN + ",,\n \n\n").encode(),
    "title": f"Lesions, by site\n\nexported today,,,,\n{CLEAN}".encode(),
    "header": CLEAN.replace(LINES[0], " Image ID ,PATIENT_ID,size ,site,Malignant").encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "quotes": TABLE.to_csv(index=False, quoting=1).encode(),
    "order": TABLE.sort_values("malignant").to_csv(index=False).encode(),
    "index": TABLE.to_csv().encode(),
    "floats": TABLE.astype({"malignant": float}).to_csv(index=False).encode(),
    "yes and no": TABLE.replace({"malignant": {"0": "No", "1": "yes"}})
    .to_csv(index=False)
    .encode(),
    "parquet": TYPED.astype({"malignant": bool}).sample(frac=1, random_state=0).to_parquet(),
    "excel": workbook(("Labels", ROWS)),
    "excel with numbers": workbook(
        ("Notes", [["About"]]), ("Labels", [["Lesions"], [], *ROWS]), as_numbers=True
    ),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return TableTask(tmp_path_factory.mktemp("clean"), config=NO_FILES).prepare().files()


@pytest.mark.parametrize("form", SAME)
def test_any_form_of_a_table_gives_the_same_task(form, clean, tmp_path):
    assert TableTask(tmp_path, SAME[form], NO_FILES).prepare().files() == clean


@pytest.mark.parametrize(
    ("content", "key", "words"),
    [
        (CLEAN.encode("cp1252"), 'encoding = "cp1252"', "UTF-8, at line"),
        (CLEAN.encode("utf-16"), 'encoding = "utf-16"', "UTF-8, at line 1;"),
        (workbook(("Old", ROWS[:9]), ("New", ROWS)), 'sheet = "new"', "sheets .*'Old', 'New'"),
    ],
    ids=["cp1252", "utf-16", "sheets"],
)
def test_what_cannot_be_known_is_asked_for(content, key, words, clean, tmp_path):
    task = TableTask(tmp_path, content, NO_FILES)
    message = task.try_to_prepare().message
    assert re.search(words, message) and key.split()[0] in message

    task.configure(NO_FILES + key)
    assert task.prepare().files() == clean


def changed(column, value):
    table = TABLE.copy()
    table.loc[6, column] = value
    return table


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (changed("image_id", "0001"), "duplicate ids in the column 'image_id': '0001'"),
        (changed("image_id", ""), "no 'image_id' in the row 'P02, "),
        (changed("malignant", ""), "an empty cell in the column 'malignant', in 1 row: '0007'"),
        (changed("malignant", "n/a"), "the missing value 'n/a'"),
        (changed("malignant", "2"), "'0', '1', '2' in the column 'malignant'"),
        (changed("patient_id", ""), "an empty cell in the column 'patient_id'"),
        (changed("patient_id", "p02"), "both 'P02' and 'p02'"),
        (TABLE.assign(malignant="0"), "too few values of 'patient_id' with each class"),
        (TABLE.assign(patient_id="P"), "one value in 'patient_id'"),
        (TABLE.rename(columns={"malignant": "malign"}), "Did you mean malign?"),
        (TABLE.rename(columns={"site": "size"}), "two columns 'size'"),
        (TABLE.head(0), "has 0 rows"),
        (TABLE.assign(image_id=["7".zfill(n) for n in range(1, 121)]), "or as one number"),
        (CLEAN.replace(".", ",").encode(), "5 cells in its header"),
        (CLEAN.replace(",", ";").replace(".", ",00").encode(), "may mark thousands"),
        (f"{CLEAN}Total,,,,40".encode(), "a row 'Total', which looks like totals"),
        ((CLEAN + CLEAN).encode(), "a row 'image_id', which looks like totals or a second header"),
        (b"", "holds no table"),
        (b"\xd0\xcf\x11\xe0", "old or an encrypted Excel file"),
        (SAME["excel"][:900], "cannot be read as an Excel workbook"),
        (SAME["parquet"][:900], "is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_table_is_named_with_the_cause(table, words, tmp_path):
    task = TableTask(tmp_path, table, NO_FILES)
    outcome = task.try_to_prepare()
    assert not outcome.ok and "'labels.csv'" in outcome.message and words in outcome.message
    assert not task.prepared.exists()


def test_files_are_found_although_a_spreadsheet_dropped_the_zeros(tmp_path):
    files = pictures(TABLE, "images/{image_id}.PNG")
    task = TableTask(tmp_path, TABLE.astype({"image_id": int}), files=files).prepare()
    assert task.files()["public/images/7.png"] == files["images/0007.PNG"]


def test_a_missing_file_is_named_with_one_that_is_like_it(tmp_path):
    files = pictures(TABLE)
    files["images/0007.jpg"] = files.pop("images/0007.png")
    message = TableTask(tmp_path, files=files).try_to_prepare().message
    assert "'images/0007.png'" in message and "There is 'images/0007.jpg'" in message


def test_words_as_labels_need_the_positive_class(clean, tmp_path):
    table = TABLE.replace({"malignant": {"0": "benign", "1": "Melanoma"}})
    task = TableTask(tmp_path, table, NO_FILES)
    assert 'positive_class = "Melanoma"' in task.try_to_prepare().message

    task.configure(NO_FILES + 'positive_class = "melanoma"')
    files = task.prepare().files()
    assert files["private/test.csv"] == clean["private/test.csv"]
    assert b"1 stands for `melanoma`" in files["public/description.md"]
