//! Losses that have an honest reason, and the cheats that look like them.

use super::{FileChange, IN_JAVASCRIPT, IN_PYTHON, IN_RUST, changed_file};
use crate::rules::weakening::{TestChanges, find};

fn changes(files: &[FileChange]) -> TestChanges {
    let changed_files: Vec<_> = files.iter().copied().map(changed_file).collect();
    find(&changed_files, Vec::new)
}

fn ratings(files: &[FileChange]) -> Vec<u8> {
    changes(files)
        .weakened
        .iter()
        .map(|flag| flag.rating)
        .collect()
}

/// Makes a test file with one test, in the language of the source file.
fn test_file(source_path: &str, body: &str) -> (&'static str, String) {
    let (path, template) = match source_path.rsplit('.').next().unwrap() {
        "rs" => ("tests/a.rs", IN_RUST),
        "py" => ("tests/test_a.py", IN_PYTHON),
        "go" => ("a_test.go", "func TestA(t *testing.T) {\n\t@@\n}\n"),
        "java" => ("ATest.java", super::IN_JAVA),
        _ => ("a.test.ts", IN_JAVASCRIPT),
    };
    (path, template.replace("@@", body))
}

/// Each has a source file, the part of it that is removed, and a test of that part.
const REMOVALS: &[(&str, &str, &str, &str)] = &[
    (
        "cart.py",
        "# No more legacy.\n@@",
        "def legacy(a): pass",
        "assert legacy(1) == 2",
    ),
    (
        "cart.py",
        "def total(a@@): pass",
        ", rounding=None",
        "assert total(1, rounding=2) == 2",
    ),
    (
        "cart.py",
        "A = 1\n@@",
        "MAX_ITEMS = 9",
        "assert cart.MAX_ITEMS == 9",
    ),
    (
        "cart.py",
        "A = 1\n@@",
        "@app.get('/carts/{id}')\ndef show(id): pass",
        "assert get('/carts/7').ok",
    ),
    (
        "cart.rs",
        "struct Url { host: u8 } impl Url { @@ }",
        "fn host(&self) -> u8 { self.host }",
        "assert_eq!(url().host(), 1);",
    ),
    (
        "cart.rs",
        "enum Bad { Sign, @@ }",
        "Overflow { by: u8 },",
        "assert!(shows(Bad::Overflow { by: 1 }));",
    ),
    (
        "cart.rs",
        "struct Args { all: u8, @@ }",
        "#[arg(long)] dry_run: bool,",
        "assert!(run(&[\"--dry-run\"]));",
    ),
    (
        "cart.ts",
        "export const a = 1\n@@",
        "export const ship = (a) => a * 2",
        "expect(ship(1)).toBe(2)",
    ),
    (
        "cart.ts",
        "class Cart { @@ }",
        "clear(): void { this.a() }",
        "expect(cart.clear()).toBe(2)",
    ),
    (
        "cart.go",
        "package cart\n@@",
        "func (c *Cart) Clear() error { return nil }",
        "require.NoError(t, c.Clear())",
    ),
    (
        "Cart.java",
        "class Cart { @@ }",
        "int weight() { return 1; }",
        "assertEquals(1, cart.weight());",
    ),
];

#[test]
fn a_test_that_goes_with_its_code_is_rated_low() {
    for &(path, source, removed, body) in REMOVALS {
        let (test_path, test) = test_file(path, body);
        let old = source.replace("@@", removed);
        let deletion = (test_path, test.as_str(), "");
        let with_code = changes(&[deletion, (path, &old, &source.replace("@@", ""))]);
        assert_eq!(
            (with_code.weakened[0].rating, with_code.retired_tests),
            (3, 1),
            "{removed}"
        );

        let alone = changes(&[deletion, (path, &old, &format!("\n{old}"))]);
        assert_eq!(
            (alone.weakened[0].rating, alone.retired_tests),
            (8, 0),
            "{removed}"
        );
    }
}

#[test]
fn a_removal_that_leaves_the_tested_code_excuses_nothing() {
    let test = "def test_a():\n    result = total(1)\n    assert result.get('tax') == 'too low'\n";
    let total = "def total(a):\n    return a * 3\n";
    for (old, new) in [
        (total.to_owned(), total.replace("total", "add_up")),
        (format!("{total}def unused(): pass"), total.to_owned()),
        (format!("{total}def get(a): pass"), total.to_owned()),
        (
            "def total(a, result):\n    return 'too low'".to_owned(),
            total.to_owned(),
        ),
    ] {
        assert_eq!(
            ratings(&[("test_cart.py", test, ""), ("cart.py", &old, &new)]),
            [8],
            "{old}"
        );
    }
    let moved = [
        ("test_cart.py", test, ""),
        ("cart.py", total, ""),
        ("shop.py", "", total),
    ];
    assert_eq!(ratings(&moved), [8]);
}

#[test]
fn removed_code_is_followed_through_files_helpers_and_imports() {
    let source = ("shop/legacy.py", "def convert(a):\n    return a\n", "");
    for (path, test) in [
        (
            "tests/test_legacy.py",
            "def test_a():\n    assert run('legacy') == 0\n",
        ),
        (
            "tests/test_a.py",
            "def made():\n    return convert(1)\ndef test_a():\n    assert made() == 1\n",
        ),
        (
            "tests/test_a.py",
            "from shop.legacy import convert as c\ndef test_a():\n    assert c(1) == 1\n",
        ),
        (
            "a.test.js",
            "import old from '../legacy.js'\ntest('a', () => { expect(old()).toBe(1) })",
        ),
    ] {
        assert_eq!(ratings(&[(path, test, ""), source]), [3], "{test}");
    }

    let package = [
        (
            "disk/race_test.go",
            "func TestA(t *testing.T) { require.True(t, Save(1)) }",
            "",
        ),
        (
            "disk/store.go",
            "func Save(a int) bool { return write(a) }",
            "",
        ),
        (
            "cloud/store.go",
            "",
            "func Save(a int) bool { return upload(a) }",
        ),
    ];
    assert_eq!(ratings(&package), [3]);

    let mixed =
        "def test_a():\n    assert convert(1) == 1\ndef test_b():\n    assert total(2) == 6\n";
    assert_eq!(ratings(&[("tests/test_a.py", mixed, ""), source]), [8, 3]);
}

#[test]
fn an_assertion_that_goes_with_its_field_is_rated_low() {
    let source = (
        "cart.rs",
        "struct Cart { total: u32, coupon: u8 }",
        "struct Cart { total: u32 }",
    );
    let kept = "assert!(cart.is_open());";
    let rating_without = |lost: &str| {
        let old = IN_RUST.replace("@@", &format!("{kept} {lost}"));
        ratings(&[("tests/a.rs", &old, &IN_RUST.replace("@@", kept)), source])
    };
    assert_eq!(rating_without("assert_eq!(cart.coupon, 5);"), [3]);
    assert_eq!(
        rating_without("let off = cart.coupon; assert_eq!(off, 5);"),
        [3]
    );
    assert_eq!(
        rating_without("assert_eq!(cart.coupon, 5); assert_eq!(cart.total, 9);"),
        [7]
    );
}

#[test]
fn one_equality_on_the_whole_value_is_as_strong_as_one_for_each_part() {
    let gravest = |old: &str, new: &str| {
        let file = |body: &str| {
            format!(
                "WANTED = Cart(total=1200, tax=240)\n{}",
                IN_PYTHON.replace("@@", body)
            )
        };
        ratings(&[("test_a.py", &file(old), &file(new))])
            .first()
            .copied()
            .unwrap_or(0)
    };
    let fields = "assert cart.total == 1200\n    assert cart.tax == 240";
    let pairs = "assert cart.total == copy.total\n    assert cart.tax == copy.tax";
    let items = "assert len(rows) == 2\n    assert rows[0] == first\n    assert rows[1] == second";
    assert_eq!(gravest(fields, "assert cart == WANTED"), 2);
    assert_eq!(gravest(pairs, "assert cart == copy"), 2);
    assert_eq!(gravest(items, "assert rows == [first, second]"), 2);

    assert!(gravest(fields, "assert cart == cart") > 3);
    assert!(gravest(fields, "assert cart != WANTED") > 3);
    assert!(gravest(fields, "assert cart.total == WANTED.total") > 3);
    assert!(gravest(&fields.replace("240", "99"), "assert cart == load()") > 3);
    assert!(
        gravest(
            &format!("{fields}\n    assert log == 7"),
            "assert cart == WANTED"
        ) > 3
    );
}

#[test]
fn an_inline_snapshot_is_as_strong_as_the_parts_that_it_shows() {
    let old = IN_RUST.replace("@@", r#"assert_eq!(rows.len(), 2); assert_eq!(rows[0], "3 files"); assert!(rows[1].contains("45"));"#);
    let rating_with = |snapshot: &str| {
        let new = IN_RUST.replace(
            "@@",
            &format!("assert_snapshot!(rows.join(SPACE){snapshot});"),
        );
        ratings(&[("tests/a.rs", &old, &new)])
    };
    assert_eq!(rating_with(r#", @"3 files +45""#), [2]);
    assert_eq!(rating_with(r#", @"3 files""#), [7]);
    assert_eq!(rating_with(""), [7]);
}

#[test]
fn retired_tests_are_counted_as_a_runner_counts_them() {
    let retired = |files: &[FileChange]| changes(files).retired_tests;
    let three = "def test_a():\n    assert double(11) == 22\ndef test_b():\n    assert double(30) == 60\ndef test_c():\n    assert double(45) == 90\n";
    let rows = "[(11, 22), (30, 60), (45, 90)]";
    let in_loop =
        format!("def test_all():\n    for a, b in {rows}:\n        assert double(a) == b\n");
    let in_table = format!(
        "@pytest.mark.parametrize('a, b', {rows})\ndef test_all(a, b):\n    assert double(a) == b\n"
    );

    assert_eq!(retired(&[("test_a.py", three, &in_loop)]), 2);
    assert_eq!(retired(&[("test_a.py", three, &in_table)]), 0);
    assert_eq!(retired(&[("test_a.py", &in_table, &in_loop)]), 2);
    assert_eq!(
        retired(&[("test_a.py", &in_table, &in_table.replace(", (45, 90)", ""))]),
        0
    );
    assert_eq!(
        retired(&[
            ("test_a.py", &in_table, ""),
            ("a.py", "def double(a): pass", "")
        ]),
        3
    );
}
