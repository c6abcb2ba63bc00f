from mlebench_hub.prepare import Output, Source, holdout
from mlebench_hub.prepare.recipes._tables import renumbered

SAMPLE_ENERGIES = {"formation_energy_ev_natom": 0.1779, "bandgap_energy_ev": 1.8892}


def prepare(raw: Source, out: Output) -> None:
    train, test = holdout(raw.archive("train.csv.zip").read_csv("train.csv"), test_size=0.1)
    for folder, rows in (("train", train), ("test", test)):
        geometries = raw.archive("train.zip").files("train/{}/geometry.xyz", rows["id"])
        renamed = {f"{new_id}/{file.name}": file for new_id, file in enumerate(geometries, start=1)}
        out.public.copy(renamed, into=folder)
    train, test = renumbered(train, start=1), renumbered(test, start=1)

    out.public.write_csv("train.csv", train)
    out.public.write_csv("test.csv", test.drop(columns=list(SAMPLE_ENERGIES)))
    out.public.write_csv("sample_submission.csv", test[["id"]].assign(**SAMPLE_ENERGIES))
    out.private.write_csv("test.csv", test)
