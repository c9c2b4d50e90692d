import csv
import datetime
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metaopt import UsageError
from metaopt.toolkit.cells import Columns
from metaopt.toolkit.tables import SEPARATORS, read_table
from metaopt_problems.fnn.tabular.features import NumberFeature, TextFeature, encode, learn_features
from metaopt_problems.fnn.tabular.labels import read_labels

CLEAN = "floor area,price,city\n1.5,1200,Zürich\n,-35000,New York\n20.25,7,Zürich\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "t.csv"

    def columns(text, expected=("price",), **options):
        path.write_bytes(text.encode())
        return Columns(read_table(path, expected, "utf-8-sig"), **options)

    return columns


def column_of(read, cells, separator="\t", **options):
    return read("\n".join(f"{cell}{separator}x" for cell in ["price", *cells]), **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",,\n"),
        "Sales; all, of 2024\nExported,today\n\n" + CLEAN,
        "price\n" + CLEAN,
        '"floor area"   price  city\n 1.5   1200   Zürich\n NA  -35000  "New York"\n20.25  7  Zürich \n',
        "sep=;\nSales;;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("floor area,price", " Floor_Area , PRICE"),
        CLEAN.replace("ü", "u\u0308").replace("New ", "New\xa0"),
        CLEAN.replace("1200", '"$1,200"').replace("-35000", '"(35,000)"').replace("\n,", "\nN/A,"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200 €").replace("-35000", "\u221235 000"),
        CLEAN.replace("20.25", "floor area,price,city\n20.25"),
        "city,floor area,price\nZürich,1.5,1.2e3\nNew York,?,-35000\nZürich,20.25,+7\n",
    ],
)
def test_files_as_people_save_them(read, text):
    columns = read(text)
    area, price, city = map(columns.table.find, ["floor area", "price", "city"])
    np.testing.assert_array_equal(columns.numbers(area), [1.5, np.nan, 20.25])
    assert columns.numbers(price).tolist() == [1200, -35000, 7]
    assert columns.texts(city).tolist() == ["Zürich", "New York", "Zürich"]


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.floats(-1e30, 1e30), st.text('ab,;|"\n\t', max_size=5)), min_size=1, max_size=5),
    st.sampled_from(SEPARATORS.strip(" ")),
    st.sampled_from(".,"),
)
def test_what_the_csv_module_writes_is_read_back(read, rows, separator, decimal):
    rows, file = [(0.5, ""), *rows], io.StringIO()
    body = [(repr(number).replace(".", decimal), text) for number, text in rows]
    csv.writer(file, delimiter=separator).writerows([("price", "note"), *body])
    columns = read(file.getvalue())
    assert columns.numbers(0).tolist() == [number for number, _ in rows]
    assert columns.texts(1).tolist() == [text.strip() for _, text in rows]


def test_a_column_has_one_decimal_mark(read):
    columns = read("price;size\n1.486;3,5\n0.403;1.200\n")
    assert [columns.numbers(at).tolist() for at in (0, 1)] == [[1.486, 0.403], [3.5, 1200]]
    assert column_of(read, [*range(1500), "2,5"]).numbers(0)[-1] == 2.5
    with pytest.raises(UsageError, match=r"row 2: '1.5' .* not a number with the decimal mark ','"):
        column_of(read, ["1.5", "2,5", "1.234,5"]).numbers(0)
    columns = column_of(read, ["0.403", "0.5", "1.486"], decimal=",")
    with pytest.raises(UsageError, match=r"row 2: '0.403' .* not a number with the decimal mark ','"):
        columns.numbers(0, columns.unit(0))


def test_text_does_not_show_the_decimal_mark(read):
    with pytest.raises(UsageError, match="may have decimals or thousands"):
        read("engine;price\n2.0 TDI;10.148\n1.6 TDI;950\n").numbers(1)
    assert read("engine;price;size\n1.6 TDI;1.200;2,5\n").numbers(1).item() == 1200
    assert read('price,engine\n1.486,"1,6 TDI"\n').numbers(0).item() == 1.486


def test_a_single_column_with_decimal_commas(read):
    assert read("price\n1,5\n2\n").numbers(0).tolist() == [1.5, 2]


def test_an_ambiguous_number_is_refused_until_the_mark_is_named(read):
    with pytest.raises(
        UsageError, match=r"row 2: '1,234' in column 'price' may have decimals or thousands; pass --decimal"
    ):
        column_of(read, ["1,234", "5"]).numbers(0)
    for separator in ";\t":
        with pytest.raises(UsageError, match="may have decimals or thousands"):
            column_of(read, ["1.234", "950"], separator).numbers(0)
    assert column_of(read, ["1,234"], decimal=",").numbers(0).item() == 1.234
    assert column_of(read, ["1.234"], ",").numbers(0).item() == 1.234


@pytest.mark.parametrize("stray", ["12 kg", "1,5,2", "inf", "1_000", "#DIV/0!", "1.2.3", "3-4"])
def test_a_stray_cell_is_named(read, stray):
    columns = column_of(read, ["1.5", "2.5", stray])
    with pytest.raises(UsageError, match=r"row 4: .* is not a number .* --missing .* --text"):
        learn_features(columns, np.arange(3), [1], [])
    assert np.isnan(column_of(read, ["1.5", "2.5", stray], missing=(stray,)).numbers(0)[2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (",,\n,,\n", "is empty|unknown column"),
        (CLEAN + "1,2\n", "row 5: the table has 3 columns, but this row, which starts with '1', has 2"),
        (CLEAN + "1,5,2,Oslo\n", "row 5: .* has 4"),
        (CLEAN + '1,2,"Oslo\n3,4,Bern\n', "row 5: .* a quote that is not closed"),
        (CLEAN + "Total,-33793,\n", "row 5: 'Total' .* row of totals"),
        (CLEAN + "Total,-33793,\nSource: a survey,,\n", "row 5: 'Total' .* row of totals"),
        (CLEAN.replace("price", "sale price"), "unknown column 'price' .*did you mean 'sale price'"),
        ("size price\n1 2.5 7\n2 3.5 8\n", "row 2: the table has 2 columns, but this row, .* has 3"),
        (CLEAN.replace("city", "price"), "columns 2 and 3 are both called 'price'"),
        ("Sales\n" + CLEAN.replace("price", "cost"), "unknown column 'price'; choose from city, cost, floor area;"),
        ("Exported,today\n" + CLEAN.replace("price", "cost"), "unknown column 'price'; choose from city, cost"),
        (CLEAN.replace("1200", "1e999"), "row 2: '1e999' .* too large"),
    ],
)
def test_broken_files(read, text, message):
    with pytest.raises(UsageError, match=message):
        (columns := read(text)).numbers(columns.table.find("price"))


def test_features_learn_from_the_training_rows_alone(read):
    rows = ["id,price,city,name,day,same", "1,1,a,u,2024-01-01,7", "2,,a,v,2024-01-01,7", "3,2,b,w,2024-01-02,7"]
    columns = read("\n".join([*rows, "4,9,b,x,2024-01-02,7", "5,1000,c,y,,8", "6,,B,z,,9"]))
    features, left_out = learn_features(columns, np.arange(4), [], [])
    price = NumberFeature("price", fill=2.0, flagged=True, unit="", low=1.0, high=9.0, percent=False)
    assert features == [TextFeature("city", ["a", "b"], False), price]
    assert list(left_out) == ["day", "id", "name", "same"]
    assert encode(features, columns)[3:].tolist() == [[0, 1, 9, 0], [0, 0, 1000, 0], [0, 1, 2, 1]]


@pytest.mark.parametrize(
    ("cells", "task", "classes"),
    [
        (["b", "None", "NA", "b", "None"], None, ["None", "b"]),
        (["10", "2", "1", "1.0", ""] * 3, None, ["1", "2", "10"]),
        (["0.5", "1.5"] * 3, None, ["0.5", "1.5"]),
        (["0.5", "1.5", "2.5"] * 3, None, None),
        (["1", "2", "3", "4", "5"], None, None),
        (list(range(30)) * 4, None, None),
        (["1", "2", "3"] * 3, "regression", None),
        (["0.5", "1.5", "2.5"] * 3, "classification", ["0.5", "1.5", "2.5"]),
    ],
)
def test_the_task_follows_the_label(read, cells, task, classes):
    assert read_labels(column_of(read, cells), 0, task, False).classes == classes


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("size,kind\n1.5,oak\n2.5,elm\n3.5,oak\n", "oak"),
        ("size,kind\n1.5,oak\n2.5,oak\n3.5,elm\n4.5,oak\n5.5,elm\n", "elm"),
        ("1.5,oak\n2.5,elm\n3.5,oak\n", "oak"),
    ],
)
def test_a_value_given_as_a_column_does_not_make_its_row_the_header(read, text, value):
    with pytest.raises(UsageError, match=f"has no header with '{value}'"):
        read(text, [value]).table.find(value)


def test_a_last_row_that_starts_with_average_is_data(read):
    assert read("grade,price\ngood,3\npoor,1\naverage,2\n").numbers(1).tolist() == [3, 1, 2]


def test_ids_in_any_order_and_ticket_codes_are_left_out(read):
    rows = [f"{7 * n % 20},{f'PC {n}' if n % 4 == 0 else 3000 + n},{n % 3},{n}.5" for n in range(20)]
    columns = read("\n".join(["PassengerId,ticket,store id,index", *rows]), ["ticket"])
    features, left_out = learn_features(columns, np.arange(20), [], [])
    assert [feature.name for feature in features] == ["index", "store id"]
    assert left_out == {"PassengerId": "it numbers the rows", "ticket": "it holds codes, such as 'PC 0'"}


def learnt(read, cells, name="price"):
    """The column's feature, or why it has none."""
    columns = read("\n".join([f"{name}\tother", *(f"{cell}\t{n}" for n, cell in enumerate(cells))]), [name])
    features, left_out = learn_features(columns, np.arange(len(cells)), [], [])
    return left_out.get(name) or next(feature for feature in features if feature.name == name)


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["12 kg", "7.5kg", "3 KG", "0"], [12, 7.5, 3, 0], "kg"),
        (["31,75 EUR", "EUR 1.200", "-4 EUR"], [31.75, 1200, -4], "eur"),
        (["$47.5M", "$950k", "-$1.5 billion", "$20"], [47.5e6, 950e3, -1.5e9, 20], "$"),
        (["1.5M", "300", "12K"], [1.5e6, 300, 12e3], ""),
        (["54.5B", "153M", "1.5T", "2.5 million", "405"], [54.5e9, 153e6, 1.5e12, 2.5e6, 405], ""),
        (["£5m", "£1.5bn"], [5e6, 1.5e9], "£"),
        (["R$ 20", "R$   7"], [20, 7], "r$"),
        (["Rs. 20", "Rs.7"], [20, 7], "rs."),
        (["₩20", "₩7"], [20, 7], "₩"),
        (["$15/hr", "$22/hr"], [15, 22], "$/hr"),
        (["1 inch", "2 inches"], [1, 2], "inch"),
        (["3 m/s", "4 m/s"], [3, 4], "m/s"),
        (["5m", "12m"], [5, 12], "m"),
        (["300 K", "280 K"], [300, 280], "k"),
        (["1 year", "2 years"], [1, 2], "year"),
        (["-3 °C", "21.5°C"], [-3, 21.5], "°c"),
        (["80 m²", "1,200.5 m²"], [80, 1200.5], "m²"),
        (["12.5-", "3-", "4"], [-12.5, -3, 4], ""),
        (["5 %", "(2.5%)"], [0.05, -0.025], ""),
        (["5%", "0", "250%"], [0.05, 0, 2.5], ""),
        (["5", "0%", "250"], [5, 0, 250], ""),
        (["5 vol%", "12 vol%"], [5, 12], "vol%"),
    ],
)
def test_numbers_with_a_unit_or_a_suffix(read, cells, values, unit):
    feature = learnt(read, cells)
    assert (feature.unit, feature.values(column_of(read, cells)).tolist()) == (unit, values)


@settings(max_examples=60)
@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=4),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["{}", "${}", "{} €", "{} km/h", "USD {}", "{}lbs"]),
)
def test_dressed_numbers_are_read_back(read, cents, marks, dress):
    cells = [dress.format(f"{cent / 100:,.2f}".translate(str.maketrans(",.", marks))) for cent in cents]
    columns = column_of(read, cells)
    assert columns.numbers(0, columns.unit(0)).tolist() == [cent / 100 for cent in cents]


def test_mixed_units_are_refused_and_a_few_ordinals_are_categories(read):
    with pytest.raises(UsageError, match="row 4: '500 g' in column 'price' is not a number in kg"):
        learnt(read, ["12 kg", "7 kg", "500 g", "3 kg"])
    with pytest.raises(UsageError, match="'3 lb' in column 'price' is not a number in kg"):
        learnt(read, ["12 kg", "7 kg"]).values(column_of(read, ["3 lb"]))
    for cells in (["1st", "2nd", "3rd"], ["4th", "5th", "college"], ["12A", "12B", "14C"], ["May", "10-19"]):
        assert learnt(read, cells * 5).categories == cells


@pytest.mark.parametrize(
    "form",
    [
        "%Y%m%dT%H%M%S",
        "%b %d, %Y",
        "%Y-%m",
        "%Y%m%d",
        "%d.%m.%Y",
        "%m/%d/%y",
        "%d-%b-%y",
        "%B %Y",
        "%b-%y",
        "%d-%b",
        "%d%b%y",
        "%Y-%m-%d %H:%MZ",
    ],
)
def test_dates_are_left_out(read, form):
    days = [datetime.date(2023, month, 2 * month).strftime(form) for month in range(1, 13)]
    assert "it holds dates" in learnt(read, [*days, *days, ""])


@pytest.mark.parametrize("cells", [range(1990, 2020), range(20_000_040, 20_000_070), [1.2015, 3.1999, 12.2001, 1e-5]])
def test_numbers_that_could_be_dates_stay_numbers(read, cells):
    assert learnt(read, cells).high == max(cells)


@pytest.mark.parametrize(
    "name", ["id", "PassengerId", "PASSENGERID", "job_id", "row", "Customer Number", "Order #", "S.No"]
)
@pytest.mark.parametrize("slip", ["1000", ""])
def test_an_id_with_a_repeated_or_blank_cell_is_left_out(read, name, slip):
    assert learnt(read, [*range(1000, 1009), slip], name) == "it numbers the rows"


def test_ids_of_many_things_are_left_out_and_amounts_paid_are_not(read):
    assert learnt(read, [*range(30)] * 3, "customer_id") == "it numbers the rows"
    assert learnt(read, range(100, 3000, 97), "paid").low == 100
    assert learnt(read, range(100, 3000, 97), "Mid").low == 100
    assert learnt(read, range(100, 3000, 97), "Reynolds number").low == 100


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("1.5,7,bad\n2.5,8,good\n0.5,9,bad\n", "3"),
        ("5 3 1\n3 4 2\n1 2 3\n", "3"),
        ("0,1,1\n1,0,1\n0,0,0\n", "1"),
        ("1,5;2,5;a\n3,5;4,5;b\n0,5;1,5;a\n", "3"),
        ("0,63;0,13;0,5\n1,25;0,75;1,5\n0,5;0,25;2,5\n", "1"),
        ("1.5  7\t2\n2.5  8\t3\n0.5  9\t4\n", "3"),
        ("01/01/2020,0.13 kg,0.63\n02/01/2020,0.2 kg,0.5\n03/01/2020,0.7 kg,0.1\n", "3"),
        (",0.5,1\n0.3,0.2,2\n0.1,0.4,3\n", "3"),
        ("0,1,a\n1,1,b\n0,0,a\n", "3"),
        ("0,1,2\n1,0,1\n0,0,0\n", "3"),
        ("e,x,s\np,x,y\ne,b,s\n", "1"),
    ],
)
def test_a_file_without_a_header_has_numbered_columns(read, text, label):
    table = read(text, [label]).table
    assert (table.names, len(table.cells)) == (["1", "2", "3"], 3)
    with pytest.raises(UsageError, match="in a file without a header, the columns are called 1, 2, 3"):
        read(text, ["class"]).table.find("class")


@pytest.mark.parametrize(
    ("header", "label"),
    [("0,1,2", "2"), ("2000,2005,2010", "2010"), ("400.5,401.5,y", "y"), ("a,50,100", "100"), ("a,1,2,3", "3")],
)
def test_a_header_may_hold_figures(read, header, label):
    assert read(f"{header}\n" + ",".join(["1.5"] * len(header.split(","))), [label]).table.names == header.split(",")


def test_a_second_header_is_not_a_class(read):
    columns = read("id,age,likes\n,Response,Response\n1,18-29,Yes\n2,30-44,No\n3,18-29,Yes\n4,30-44,No\n", ["likes"])
    with pytest.raises(UsageError, match=r"row 2: 'Response' in column 'likes' .* second header"):
        read_labels(columns, 2, None, False)


@pytest.mark.parametrize(
    ("usual", "other"), [("${}", "£{}"), ("{} mW", "{} MW"), ("{} MB", "{} Mb"), ("{} kg", "{} lb")]
)
def test_two_currencies_or_prefixes_are_not_mixed(read, usual, other):
    cells = [usual.format(n) for n in range(30)]
    with pytest.raises(UsageError, match=r"row 32: .* is not a number in"):
        learnt(read, [*cells, other.format(5)])


@pytest.mark.parametrize(
    "cells",
    [
        [f"{row}{seat}" for row in range(1, 13) for seat in "AB"],
        [f"{hour}{half}" for hour in range(1, 13) for half in ("am", "pm")],
        ["1st", "2nd", "3rd", *(f"{n}th" for n in range(4, 30))],
        ["1", "2", "3", "3B", "4"],
        ["32B", "34B", "36B"],
        [f"{n} {street}" for n in range(12) for street in ("Main St", "Oak Ave")],
    ],
)
def test_seats_hours_places_and_addresses_are_categories(read, cells):
    assert learnt(read, cells * 2).categories == cells


@pytest.mark.parametrize(
    "cells",
    [
        ["1.2m", "3.5m", "2.1m", "950k"],
        ["12.5 K", "3.5 K", "2.1 K", "904"],
        ["1.5 Lakh", "3 Lakh", "2.1 Lakh", "80000"],
        ["10", "20", "30", "$5", "€5"],
        [f"{n} {unit}" for n in range(1, 9) for unit in ("kg", "lb", "g", "oz")],
    ],
)
def test_cells_on_different_scales_are_refused(read, cells):
    with pytest.raises(UsageError, match="is not a number in"):
        learnt(read, cells)


def test_a_label_that_differs_in_every_row_is_no_second_header(read):
    with pytest.raises(UsageError, match="has 9 different values"):
        read_labels(column_of(read, [f"person{n}" for n in range(9)]), 0, None, False)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["7", "5%", "9"], "row 3: '5%' in column 'price' stands beside '7'"),
        (["7 %", "5 %", "9"], "row 4: '9' in column 'price' stands beside '7 %'"),
        (["0.5", "5%", "0.25"], "row 3: '5%' in column 'price' stands beside '0.5'"),
    ],
)
def test_percentages_beside_plain_numbers_are_refused(read, cells, message):
    with pytest.raises(UsageError, match=message):
        learnt(read, cells)
    with pytest.raises(UsageError, match=message):
        read_labels(column_of(read, cells), 0, None, False)


@pytest.mark.parametrize(
    ("trained", "new", "values"),
    [
        (["5%", "250%"], ["30%", "0", "NA"], [0.3, 0, np.nan]),
        (["5%", "90%"], ["0.3", "NA"], [0.3, np.nan]),
        (["0.05", "0.9"], ["30%"], [0.3]),
        (["5", "90"], ["0%"], [0]),
    ],
)
def test_new_percentages_are_read_where_their_scale_is_clear(read, trained, new, values):
    np.testing.assert_array_equal(learnt(read, trained).values(column_of(read, new)), values)


@pytest.mark.parametrize(
    ("trained", "new", "message"),
    [
        (["0", "90"], "5%", "trained on plain numbers"),
        (["0.2", "0.9"], "0.5%", "trained on plain numbers"),
        (["0%", "90%"], "1.5", "trained on percentages"),
        (["0.1%", "2%"], "0.5", "trained on percentages"),
        (["5%", "900%"], "5", "trained on percentages"),
    ],
)
def test_new_percentages_are_refused_where_training_had_the_other_form(read, trained, new, message):
    with pytest.raises(UsageError, match=f"row 2: '{new}' .* {message}"):
        learnt(read, trained).values(column_of(read, [new]))


@pytest.mark.parametrize("decimal", [None, ".", ","])
@pytest.mark.parametrize("separator", [",", ";"])
@pytest.mark.parametrize(
    "cells",
    [
        ["1.5", "", "-2e3", "0"],
        ["1.234", "2.345", "9.876"],
        ["12", "-7", "+3"],
        ["1.5", "5-", "2"],
        ["1.5", "1e200"],
        ["1.5", "-", "."],
        ["2023-04", "2023-05"],
        ["-999", "2.5"],
    ],
)
def test_the_quick_reading_of_plain_numbers_agrees_with_the_full_one(cells, separator, decimal, tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text(f"a{separator}y\n" + "".join(f"{cell}{separator}k\n" for cell in cells))

    def read():
        table = read_table(tmp_path / "a.csv", ["y"], "utf-8")
        columns = Columns(table, decimal, ("-999",) if "-999" in cells else ())
        try:
            return columns.unit(0), str(columns.numbers(0)), [list(one) for one in columns.by_percent_sign(0)]
        except UsageError as error:
            return str(error)

    quick = read()
    monkeypatch.setattr("metaopt.toolkit.cells._plain_numbers", lambda *_: None)
    assert quick == read()
