"""Each layout, saved in each form, means what the clean file means."""

import pytest

from jelicit.readers._tables import delimited
from tests.readers.samples import FORMS, SAMPLES, TEXT_FORMS, assert_means, frame


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("layout", SAMPLES)
def test_a_resaved_sample_keeps_its_meaning(layout, form, saved):
    sample, (suffix, save) = SAMPLES[layout], FORMS[form]
    assert_means(sample.read(saved(save(sample.rows), f"table{suffix}")), sample.meaning)


@pytest.mark.parametrize("layout", SAMPLES)
def test_a_data_frame_means_what_its_file_means(layout):
    sample = SAMPLES[layout]
    table = frame(sample.rows)
    assert_means(sample.read(table), sample.meaning)
    assert_means(sample.read(table.set_index(table.columns[0])), sample.meaning)


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_where_blocks_end_does_not_matter(form, saved, monkeypatch):
    sample = SAMPLES["long curves"]
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 23)
    assert_means(sample.read(saved(TEXT_FORMS[form](sample.rows))), sample.meaning)
