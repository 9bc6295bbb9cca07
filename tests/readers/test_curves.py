import io
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from jelicit import JelicitError
from jelicit.readers import open_curves, read_curves, read_dependence, read_pseudo_data
from jelicit.readers._curves import arrays as array_sources
from jelicit.readers._tables import delimited

X = np.array([[0.5, 0.25, 2.0], [1.5, 4.0, 0.0], [-1.0, 3.0, 7.0], [2.0, 2.5, 1.0]])
Y = np.array([3.0, 1.0, 4.0, 1.5])
GRID = np.array([900.0, 902.0, 910.0])


def table(header, *beside):
    rows = [[*(column[i] for column in beside), Y[i], *X[i]] for i in range(len(X))]
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def assert_is_the_sample(curves, grid=GRID):
    np.testing.assert_array_equal(curves.x, X)
    np.testing.assert_array_equal(curves.y, Y)
    np.testing.assert_array_equal(curves.grid, grid)


@pytest.mark.parametrize(
    ("header", "grid"),
    [
        ("X900,X902,X910", GRID),
        ("900 nm,902 nm,910 nm", GRID),
        ("900nm,902nm,910nm", GRID),
        ("900 nm,902,910", GRID),
        ("NIR.900.nm,NIR.902.nm,NIR.910.nm", GRID),
        ("X900.nm,X902.nm,X910.nm", GRID),
        ("wl_900,wl_902,wl_910", GRID),
        ("band-900,band-902,band-910", GRID),
        ("co2_900,co2_902,co2_910", GRID),
        ("900 cm-1,902 cm-1,910 cm-1", GRID),
        ("900 cm⁻¹,902 cm⁻¹,910 cm⁻¹", GRID),
        ("t=0,t=0.5,t=1", [0, 0.5, 1]),
        ("t.0,t.5,t.10", [0, 5, 10]),
        ("0,.5,1", [0, 0.5, 1]),
        ("-10,0,1e3", [-10, 0, 1000]),
        ("t-1,t0,t1", [-1, 0, 1]),
        ("X.10,X.0.5,X0", [-10, -0.5, 0]),
        ("X.1,X.2,X.3", [1, 2, 3]),
        ("V1,V2,V3", [1, 2, 3]),
        ('999.5,"1,000.5","1,002"', [999.5, 1000.5, 1002]),
        ("0:00,0:30,1:15", None),
    ],
)
def test_headers_give_the_grid(header, grid, saved):
    path = saved(table(f"y,{header}"))
    if grid is None:
        with pytest.raises(JelicitError):
            read_curves(path)
        assert_is_the_sample(read_curves(path, grid=GRID))
    else:
        assert_is_the_sample(read_curves(path), grid)


def test_headers_from_r_keep_their_points_above_decimal_commas(saved):
    curves = read_curves(saved('"";"y";"X850.5";"X852.125"\n"1";1,5;0,5;2\n"2";2;3;4,25\n'))
    assert (curves.grid.tolist(), curves.x.tolist()) == ([850.5, 852.125], [[0.5, 2], [3, 4.25]])


def test_headers_sorted_as_text_are_put_in_order(saved):
    curves = read_curves(saved("y,1,10,2\n1,1,10,2\n2,5,50,7\n"))
    assert (curves.grid.tolist(), curves.x[1].tolist()) == ([1, 2, 10], [5, 7, 50])


@pytest.mark.parametrize(
    "name", ["id", "Sample", "sample_no", "id2", "plot_id", "", "X", "Unnamed: 0", "...1", "No."]
)
def test_an_identifier_is_never_a_point_on_the_curve(name, saved):
    assert_is_the_sample(read_curves(saved(table(f"{name},y,X900,X902,X910", [7, 3, 9, 4]))))


def test_row_numbers_under_a_header_like_the_grids_are_refused(saved):
    path = saved(table("X1,y,X900,X902,X910", [1, 2, 3, 4]))
    with pytest.raises(JelicitError, match=r"'X1' only counts the rows.*--id"):
        read_curves(path)
    assert_is_the_sample(read_curves(path, id="X1"))


def test_the_only_other_column_of_numbers_is_the_response(saved):
    curves = read_curves(saved(table("batch_id,octane,900,902,910", [5, 2, 9, 1])))
    assert_is_the_sample(curves)
    assert curves.notes == ["The response is 'octane'."]


def test_other_columns_are_chosen_by_name(saved):
    path = saved(table("age,dose,fat,900,902,910", [30, 20, 45, 50], [1, 0, 0, 1]))
    with pytest.raises(JelicitError, match="--response, perhaps one of 'age', 'dose', 'fat'"):
        read_curves(path)
    curves = read_curves(path, response="Fat", scalars=["dose"])
    assert_is_the_sample(curves)
    assert curves.z.to_dict("list") == {"dose": [1, 0, 0, 1]}
    assert curves.notes == ["Columns not used: 'age'."]


def test_one_of_two_curves_is_chosen_by_its_prefix(saved):
    path = saved("y,a_1,a_2,b_1,b_2\n1,1,2,3,4\n2,5,6,7,8\n")
    with pytest.raises(JelicitError, match="--prefix"):
        read_curves(path)
    assert read_curves(path, prefix="b").x.tolist() == [[3, 4], [7, 8]]


def test_gaps_inside_a_curve_are_kept(saved):
    expected = [[1, np.nan, 3], [4, 5, 6]]
    wide = read_curves(saved("y,0,1,2\n1,1,NA,3\n2,4,5,6\n"))
    np.testing.assert_array_equal(wide.x, expected)
    text = "plant,Time (h),height,y\na,0,1,1\na,2,3,1\nb,0,4,2\nb,1,5,2\nb,2,6,2\n"
    long = read_curves(saved(text))
    np.testing.assert_array_equal(long.x, expected)
    assert long.ids == ["a", "b"]


def test_numbered_covariates_do_not_make_a_long_table_wide(saved):
    rows = [f"{id},{t},{id + t},{id},5,4,3,2,1\n" for id in (1, 2) for t in (0, 7)]
    curves = read_curves(saved("id,t,value,y,z1,z2,z3,z4,z5\n" + "".join(rows)))
    assert (curves.grid.tolist(), curves.x.tolist()) == ([0, 7], [[1, 8], [2, 9]])


def test_new_curves_need_no_response(saved):
    assert read_curves(saved("y,0,1\n,1,2\n"), with_response=False).x.tolist() == [[1, 2]]
    assert read_curves(saved("t,beta\n0,1\n1,2\n"), with_response=False).x.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y,1,2,2\n1,1,2,3\n2,4,5,6\n", "line 1: the grid point 2 appears twice"),
        ("y,X1,X2,X2.1,X3\n1,1,2,3,4\n2,4,5,6,7\n", "renamed repeat"),
        ("y,900,9o2,904\n1,1,2,3\n2,4,5,6\n", "'9o2'"),
        ("y,#REF!,902,904\n1,1,2,3\n2,4,5,6\n", "'#REF!' is no grid point"),
        ("y,X900,X902,x904\n1,1,2,3\n2,4,5,6\n", "'x904' is no grid point"),
        ("y,900,,904\n1,1,2,3\n2,4,5,6\n", "column 3 holds numbers"),
        ("y,900 nm,950 nm,1 µm\n1,1,2,3\n2,4,5,6\n", "'1 μm' is not written like|'1 µm' is not"),
        ("y,t-3,t-2,t-1\n1,1,2,3\n2,4,5,6\n", "positive or a negative"),
        ("y,1,2\n1,1,high\n2,3,4\n", "line 2, column '2': 'high' is not a number"),
        ("y,1,2\n1,1,2\n\n2,-inf,4\n", "line 4, column '1': '-inf' is infinite"),
        ("y,1,2\n1,1,2\nNA,3,4\n", "line 3, column 'y': the value is missing"),
        ("y,1,2\n1,1,2\n2,3,\n", "line 3: the curve has no value at 2"),
        ("y,1,2\n1,,2\n2,3,4\n", "line 2: the curve has no value at 1"),
        ("y,1,2\n5,1,2\n5,3,4\n", "column 'y': the response is 5 on every row"),
        ("y,1,2,3\n1,1,2,3\n2,4,5", "line 3: the row has 3 of the header's 4 cells"),
        ("y,1,2\n1,5,0,5,2\n2,5,3,5,4\n", "line 2: the row has 5 cells"),
        ("y,1,2\n1,55%,60%\n2,0.5,60%\n", "line 3, column '1': some numbers.*% sign"),
        ("y,1,2,y\n1,1,2,3\n2,4,5,6\n", "two columns are called 'y'"),
        ("id,y,1,2\na,1,1,2\nb,2,3,4\nMean,1.5,2,3\n", "line 4: 'Mean' is a summary"),
        ("1.5,0.25,0.75,0.5\n2,1,2,3\n1,4,5,6\n", "looks like data"),
        ("1,2,3\n1,1,2\n5,4,5\n", "there is no response"),
        ("y,85.3,88.1,83.4\n900,1,2,3\n902,4,5,6\n904,7,8,8\n", "transpose"),
        ("y,85.3,88.1,85.3\n900,1,2,3\n902,4,5,6\n904,7,8,8\n", "transpose"),
        ("wavelength,s1,s2,s3\n900,1,2,3\n902,4,5,6\n904,7,8,8\n", "transpose"),
        ("Wavelength (nm),a,b,c\n900,1,2,3\n902,4,5,6\n904,7,8,8\n", "transpose"),
        (",1,2,3\ny,5,3,4\n900,1,2,3\n902,4,5,6\n904,7,8,8\n", "transpose"),
        (",1,2,3\ny,5,3,4\nX900,1,2,3\nX902,4,5,6\nX904,7,8,8\n", "transpose"),
        ("id,t,value,y\na,0,1,1\na,1,2,1\na,1,3,1\n", "line 4: .*grid point 1 on line 3 too"),
        ("id,t,value,y\na,0,1,1\na,1,2,2\n", "line 3: '2' differs from the 1"),
        ("id,t,value,y\na,0,1,1\na,,2,1\n", "line 3, column 't': the grid value is missing"),
        ("id,t,value,y\na,0,1,1\na,1,2,1\nb,0,1,2\n", "line 4: the curve has no value at 1"),
    ],
)
def test_refusals_name_the_place_and_cause(text, message, saved):
    with pytest.raises(JelicitError, match=rf"table\.csv.*({message})"):
        read_curves(saved(text))


def test_numpy_files(tmp_path):
    np.savez(tmp_path / "all.npz", X=X[:, ::-1], y=Y, wavelength=GRID[::-1])
    assert_is_the_sample(read_curves(tmp_path / "all.npz"))
    np.save(tmp_path / "both.npy", np.column_stack([Y, X]))
    assert_is_the_sample(read_curves(tmp_path / "both.npy", response="1", grid=GRID))
    np.save(tmp_path / "x.npy", np.asfortranarray(X, dtype=">f4"))
    np.save(tmp_path / "y.npy", Y[:, None])
    apart = read_curves(tmp_path / "x.npy", response=tmp_path / "y.npy", grid=[0, 1])
    assert_is_the_sample(apart, [0, 0.5, 1])
    with pytest.raises(JelicitError, match="names no response; give --response"):
        read_curves(tmp_path / "x.npy")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X.T, "y": Y}, "transpose"),
        ({"x": X, "y": Y[:2]}, "2 values for 4 curves"),
        ({"x": X, "y": Y, "t": [1, 2]}, "2 values for 3 points"),
        ({"x": X}, "no array 'y'"),
        ({"a": X, "b": X, "y": Y}, "call it 'x'"),
        ({"x": X + 1j, "y": Y}, "complex128"),
        ({"x": np.where(X == 4, np.inf, X), "y": Y}, "row 2: the curve is infinite at 2"),
        ({"x": X.astype(object), "y": Y}, "not an .npz file of numbers"),
    ],
)
def test_bad_arrays_are_refused(arrays, message, tmp_path):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(JelicitError, match=rf"bad\.npz.*{message}"):
        read_curves(tmp_path / "bad.npz")


def test_labelled_objects():
    frame = pd.DataFrame(X, columns=GRID, index=list("abcd")).assign(y=Y)
    assert_is_the_sample(read_curves(frame))
    assert read_curves(frame).ids == list("abcd")
    array = xr.DataArray(X, dims=("leaf", "band"), coords={"band": GRID, "y": ("leaf", Y)})
    assert_is_the_sample(read_curves(array))
    assert_is_the_sample(read_curves(array.T))
    data = xr.Dataset({"nir": (("band", "leaf"), X.T), "fat": ("leaf", Y)}, {"band": GRID})
    assert_is_the_sample(read_curves(data, response="fat"))


def test_an_object_shaped_like_scikit_fdas():
    data = SimpleNamespace(
        data_matrix=X[..., None], grid_points=(GRID,), sample_names=(None,) * 4, to_grid=None
    )
    assert_is_the_sample(read_curves(data, response=Y))


def test_masked_values_are_gaps():
    curves = read_curves(np.ma.masked_equal(X, 4.0), response=Y)
    assert np.argwhere(np.isnan(curves.x)).tolist() == [[1, 1]]


@pytest.mark.parametrize("kind", ["csv", "npy"])
def test_a_large_file_streams_exactly_and_in_little_memory(kind, saved, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 50_000)
    monkeypatch.setattr(array_sources, "_NUMBERS_PER_BLOCK", 5_000)
    data, buffer = np.random.default_rng(0).normal(size=(20_000, 21)), io.BytesIO()
    if kind == "csv":
        np.savetxt(buffer, data, delimiter=",", header="y," + ",".join(map(str, range(20))))
    else:
        np.save(buffer, data)
    stream = open_curves(
        saved(buffer.getvalue(), f"a.{kind}"), response="y" if kind == "csv" else 1
    )
    next(iter(stream))
    tracemalloc.start()
    done = 0
    for x, y in stream.batches():
        assert np.array_equal(np.column_stack([y, x]), data[done : done + len(x)])
        done += len(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert done == len(data)
    assert peak < data.nbytes / 3


def test_a_fault_deep_in_a_large_file_gets_its_line(saved, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 1_000)
    rows = [f"{i % 7},0.5,1.5" for i in range(5_000)]
    rows[4_321] = "1,0.5,oops"
    with pytest.raises(JelicitError, match="line 4323, column '2': 'oops'"):
        read_curves(saved("y,1,2\n" + "\n".join(rows)))


def test_pseudo_data_in_a_long_table_may_reuse_identifiers(saved):
    text = "expert,id,t,value,y,certainty\nA,1,0,1,5,80%\nA,1,1,2,,\nB,1,0,3,6,0.5\nB,1,1,4,6,0.5\n"
    first, second = read_pseudo_data(saved(text))
    assert (first.name, first.x.tolist(), first.certainty.tolist()) == ("A", [[1, 2]], [0.8])
    assert (second.name, second.x.tolist(), second.certainty.tolist()) == ("B", [[3, 4]], [0.5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("expert,certainty,y,1,2\nA,1,1,1,2\nA,80,1,1,2\n", "line 3: the certainty is 80.*% sign"),
        ("expert,certainty,y,1,2\nA,-0.1,1,1,2\n", "line 2: the certainty is -0.1"),
        ("expert,certainty,y,1,2\nA,,1,1,2\n", "line 2: the certainty is missing"),
        ("expert,certainty,y,1,2\nA,1,1,1,2\n,1,1,1,2\n", "line 3: the expert is missing"),
        ("expert,certainty,y,1,2\nAb,1,1,1,2\nab,1,1,1,2\n", "line 3: .*differ only in case"),
        (",certainty,y,1,2\nA,1,1,1,2\nB,1,1,1,2\n", "no column 'expert'"),
        ("expert,y,1,2\nA,1,1,2\n", "no column 'certainty'"),
        ("who,certainty,y,1,2\nA,1,1,1,2\nB,1,1,1,2\n", "no column 'expert'"),
        ("name,certainty,y,1,2\nA,1,1,1,2\nA,1,1,1,2\nB,1,1,1,2\n", "no column 'expert'"),
    ],
)
def test_bad_pseudo_data_are_refused(text, message, saved):
    with pytest.raises(JelicitError, match=message):
        read_pseudo_data(saved(text))


@pytest.mark.parametrize(
    ("text", "experts"),
    [
        (",B,A\nB,1,0.5\nA,,1\n", ["A", "B"]),
        ("B,A\n1,50%\n50%,1\n", ["A", "B"]),
        (",C,B,A\nA,0.1,0.5,1\nB,0.2,1,0.5\nC,1,0.2,0.1\n", ["A", "B"]),
        ('"",Dr.B,X1\n1,0.5,1\nDr B,1,0.5\n', ["1", "Dr B"]),
        (",2,1\n1,0.5,1\n2,1,0.5\n", ["1", "2"]),
        (",Q,R\nQ,0,0.5\nR,0.5,0\n", ["R", "Q"]),
    ],
)
def test_dependence_is_matched_by_name(text, experts, saved):
    assert read_dependence(saved(text), experts).tolist() == [[1, 0.5], [0.5, 1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",A,B\nA,1,1.5\nB,1.5,1\n", "line 2, column 'B': the dependence is '1.5'"),
        (",A,B\nA,1,0.5\nB,0.4,1\n", "line 3, column 'A': '0.4' differs from the 0.5"),
        (",A,B\nA,1,\nB,,1\n", "'A' and 'B' is missing"),
        (",A,C\nA,1,0.5\nC,0.5,1\n", "expert 'B' has 0 columns"),
        (",A,B\nA,1,0.5\nA,0.5,1\n", "expert 'A' has 2 rows"),
        (",A,B\nA,0.5,1\nB,1,0.5\n", "pairs an expert with themselves"),
        ("1,0.5\n0.5,1\n", "expert 'A' has 0 columns"),
        ("one,other,dependence\nA,Z,0.5\n", "line 2: 'Z' gave no pseudo-data"),
    ],
)
def test_bad_dependence_is_refused(text, message, saved):
    with pytest.raises(JelicitError, match=message):
        read_dependence(saved(text), ["A", "B"])


@pytest.mark.parametrize("name", ["gasoline", "tecator", "bliss_data1"])
def test_real_spectra_match_numpys_reading(name, shared):
    path = shared / "data" / "curves" / f"{name}.csv"
    expected, curves = np.genfromtxt(path, delimiter=","), read_curves(path)
    np.testing.assert_array_equal(curves.grid, expected[0, 1:])
    np.testing.assert_array_equal(np.column_stack([curves.y, curves.x]), expected[1:])
