from mlebench_hub.common.wording import quoted
from mlebench_hub.prepare import Output, Source
from mlebench_hub.prepare.source import BadRawData
from mlebench_hub.prepare.splits import holdout_sorted_groups

TARGET = "scalar_coupling_constant"
# These hold more labels (the contributions add up to the target), so they cover only train.
SIDE_TABLES = (
    "dipole_moments.csv",
    "magnetic_shielding_tensors.csv",
    "mulliken_charges.csv",
    "potential_energy.csv",
    "scalar_coupling_contributions.csv",
)


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    train, test = holdout_sorted_groups(raw.read_csv("train.csv"), "molecule_name", test_size=0.1)
    molecules = train["molecule_name"].unique().tolist()
    test_molecules = test["molecule_name"].unique().tolist()
    with_structure = molecules + test_molecules if fixed else molecules

    out.public.write_csv("train.csv", train)
    out.public.write_csv("test.csv", test.drop(columns=TARGET))
    out.public.write_csv("sample_submission.csv", test[["id"]].assign(**{TARGET: 0}))
    out.private.write_csv("answers.csv", test)

    out.public.copy(raw.files("structures/{}.xyz", with_structure), into="structures")
    _write_rows_of(raw, out, "structures.csv", with_structure)
    for name in SIDE_TABLES:
        _write_rows_of(raw, out, name, molecules)


def _write_rows_of(raw: Source, out: Output, name: str, molecules: list[str]) -> None:
    table = raw.read_csv(name)
    if missing := set(molecules).difference(table["molecule_name"].unique()):
        raise BadRawData(f"{name} has no rows for {quoted(sorted(missing))}.")
    out.public.write_csv(name, table[table["molecule_name"].isin(molecules)])
