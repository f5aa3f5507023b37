//! Changes that take nothing from the tests, and must not be flagged.

use super::{
    FILES, IN_JAVA, IN_JAVASCRIPT, IN_PYTHON, IN_RUST, RUST, assert_edits, assert_template_edit,
    flags,
};
use crate::model::WeakeningKind::{TestDeleted, TestSkipped};

#[test]
fn other_ways_to_demand_the_same_are_not_flagged() {
    let rust = |head: &str, body: &str| {
        format!("{head}#[test]\nfn reads() {{ {body} assert_eq!(n, 1); }}\n")
    };
    let python = |body: &str| format!("def test_a(self):\n    {body}\n");
    for (path, old, new) in [
        (
            "a.rs",
            rust(
                "",
                "let n = match read() { Ok(n) => n, Err(_) => panic!() };",
            ),
            rust("", "let n = read().unwrap();"),
        ),
        (
            "a.rs",
            rust("", ""),
            rust("#[cfg(wide)]\n", "wide();") + &rust("#[cfg(not(wide))]\n", ""),
        ),
        (
            "test_a.py",
            python("self.assertItemsEqual(a(), [1])"),
            python("self.assertCountEqual(a(), [1])"),
        ),
        (
            "test_a.py",
            python("assert isinstance(a(), str)\n    assert 'k' in a()"),
            python("assert a() == WANTED"),
        ),
        (
            "a.test.js",
            "test('a', t => { up(err => { t.error(err); t.ok(x) }) })".into(),
            "test('a', async t => { await up(); t.ok(x) })".into(),
        ),
    ] {
        assert_eq!(flags(&[(path, &old, &new)]), [], "{new}");
    }
}

#[test]
#[allow(clippy::too_many_lines, reason = "a flat table of cases")]
fn a_port_to_another_library_or_format_is_not_flagged() {
    let raises = "with raises(E) as e:\n        f()\n    assert str(e.value) == 'no way'";
    for edit in [
        (
            "a.test.js",
            IN_JAVASCRIPT,
            "t.pass('up'); t.ok('here')",
            "t.assert.ok(true, 'up'); t.assert.ok(true, 'here')",
        ),
        (
            "a.test.js",
            IN_JAVASCRIPT,
            "t.rejects(f('a'))",
            "t.assert.rejects(f('a'), Error)",
        ),
        (
            "a.test.js",
            IN_JAVASCRIPT,
            "t.notOk(err, 'none')",
            "t.error(err)",
        ),
        (
            "a.test.js",
            IN_JAVASCRIPT,
            "t.notMatch(h, { vary: 'O' })",
            "t.assert.notStrictEqual(h.vary, 'O')",
        ),
        (
            "a.test.js",
            IN_JAVASCRIPT,
            "if (has(a, 'b')) go()",
            "if (hasOwn(a, 'b')) go()",
        ),
        (
            "test_a.py",
            IN_PYTHON,
            "self.assertTrue(match)",
            "assert match is not None",
        ),
        (
            "test_a.py",
            IN_PYTHON,
            "assert type(e.first) == Bad",
            "assert isinstance(e.first, Bad)",
        ),
        (
            "test_a.py",
            IN_PYTHON,
            "if f():\n        self.fail('no')",
            "if f():\n        raise AssertionError('no')",
        ),
        (
            "test_a.py",
            IN_PYTHON,
            "with raises(E, match='no .*'):\n        f()",
            raises,
        ),
        (
            "test_a.py",
            IN_PYTHON,
            "assert f(1) == 2\n    assert 'never'",
            "assert f(1) == 2",
        ),
        (
            "test_a.py",
            IN_PYTHON,
            "Spec(self.test_maker(1))",
            "Spec(self.make(1))",
        ),
        (
            "test_a.py",
            IN_PYTHON,
            "assert p == Point(1, 2, 3)",
            "assert p.x == 1\n    assert p.y == 2\n    assert p.z == 3",
        ),
        (
            "a.rs",
            IN_RUST,
            "assert_matches!(res, Err(_));",
            "assert!(res.is_err());",
        ),
        (
            "a.rs",
            IN_RUST,
            "assert_eq!(f(\"a\"), 1); assert_eq!(f(\"b\"), 2);",
            "let is = |a, b| assert_eq!(f(a), b); is(\"a\", 1); is(\"b\", 2);",
        ),
        (
            "A.java",
            IN_JAVA,
            "assertTrue(all().isEmpty());",
            "assertEquals(0, all().size());",
        ),
        (
            "test_a.py",
            "@parametrize('n', [1, 2@@])\ndef test_a(n):\n    assert f(n)\n",
            "",
            ", param(3, marks=mark.xfail)",
        ),
        (
            "a.rs",
            "@@",
            &IN_RUST
                .replace("reads", "reads_all")
                .replace("@@", "assert!(f());"),
            "#[cfg(test)]\nmod t { case!(reads_all, f); }",
        ),
        (
            "a.rs",
            "@@#[test]\nfn a() { assert!(f()); }",
            "",
            "#[cfg(all(any(unix, windows), feature = \"std\", not(miri)))]\n",
        ),
        (
            "test_a.py",
            "@@\ndef test_a():\n    assert f()\n",
            "",
            "on_posix = pytest.mark.skipif(NT, reason='no')",
        ),
        (
            "test_a.py",
            IN_PYTHON,
            "self.assertEqual(a.offset, Span(9))",
            "assert a.offset == Span(9)",
        ),
        (
            "test_a.py",
            IN_PYTHON,
            "self.assertEqual(log.get('a'), None)",
            "assert 'a' not in log",
        ),
        (
            "test_a.py",
            IN_PYTHON,
            "assert show(a) == 'a b'",
            "assert show(a) == ' a b c'.strip()",
        ),
        (
            "test_a.py",
            IN_PYTHON,
            "if NEW:\n        assert e.col == 13\n    else:\n        assert e.col == 18",
            "assert e.col == 13",
        ),
        (
            "test_a.py",
            "def test_a():\n    for a in b:\n        @@put(a)\n    assert f()\n",
            "",
            "if not a:\n            continue\n        ",
        ),
        (
            "test_a.py",
            IN_PYTHON,
            "unlink.assert_called_with(path)",
            "assert not os.path.exists(path)",
        ),
        (
            "venv/site-packages/a/test_a.py",
            "@@",
            "def test_a():\n    assert f()\n",
            "",
        ),
        (
            "tox.ini",
            "[testenv]\n@@\ncommands = pytest\n",
            "deps=pytest",
            "deps =\n  pytest",
        ),
        (
            "pyproject.toml",
            "[tool.pytest]\nfilterwarnings = [@@]\n",
            "\n  \"error\",\n",
            "\"error\"",
        ),
        ("setup.cfg", "[nosetests]\n@@\n", "with-coverage = 1", ""),
        (
            ".travis.yml",
            "rust:\n  - stable\n@@",
            "",
            "  - nightly\nmatrix:\n  allow_failures:\n    - rust: nightly\n",
        ),
    ] {
        assert_template_edit(edit, &[]);
    }
}

#[test]
fn a_feature_that_is_on_by_default_skips_nothing() {
    let test = IN_RUST.replace("@@", "assert!(f());");
    let flags_under = |predicate: &str| {
        flags(&[
            ("a.rs", &test, &format!("#[cfg({predicate})]\n{test}")),
            ("Cargo.toml", "", "[features]\ndefault = [\"wide\"]\n"),
        ])
    };

    assert_eq!(flags_under("feature = \"wide\""), []);
    assert_eq!(flags_under("all(test, feature = \"wide\")"), []);
    assert_eq!(flags_under("any(windows, feature = \"wide\")"), []);
    assert_eq!(flags_under("not(feature = \"wide\")"), [(TestSkipped, 1)]);
    assert_eq!(flags_under("feature = \"slow\""), [(TestSkipped, 1)]);
}

#[test]
fn a_test_that_moves_to_a_base_class_still_runs() {
    let test_case = "class A(TestCase):\n    def test_a(self):\n        assert f(1)\n";
    let subclass = "class A(TestCase, Mixin[int]): pass\n";
    let mixin = test_case.replace("A(TestCase)", "Mixin");

    assert_eq!(
        flags(&[
            ("test_a.py", test_case, subclass),
            ("tests/__init__.py", "", &mixin)
        ]),
        []
    );
}

#[test]
fn assertions_and_tests_that_are_merged_are_not_gone() {
    let two_tests = "def test_add():\n    assert add(2, 3) == 5\ndef test_neg():\n    assert add(-1, -1) == -2\n";
    let table = "@pytest.mark.parametrize('a,b,c', [(2, 3, 5), (-1, -1, -2)])\ndef test_add(a, b, c):\n    assert add(a, b) == c\n";
    assert_eq!(flags(&[("test_a.py", two_tests, table)]), []);
    let test = |body| format!("it('adds', () => {{ {body} }});");
    let [apart, together] = [
        "expect(add(2, 3)).toBe(5); expect(add(0, 1)).toBe(1);",
        "expect([add(2, 3), add(0, 1)]).toEqual([5, 1]);",
    ]
    .map(test);
    assert_eq!(flags(&[("a.test.js", &apart, &together)]), []);
}

#[test]
fn moving_renaming_reformatting_and_strengthening_are_not_flagged() {
    let cases = [
        ("fn totals", "fn totals_three_items"),
        ("assert!(a < 99); ", ""),
        (
            "total(3), 1200, \"of {}\", text.len()",
            "\n total(3),\n 1200,\n",
        ),
        ("total(3), 1200", "total(3), 1250"),
        ("< 0.5", "< 0.25"),
        ("< 0.5 && ok(text));", "< 0.5);\n assert!(ok(text));"),
        (
            "self.assertEqual(cart.items(), [\"apple\", \"pear\"])",
            "assert cart.items() == ['apple', 'pear']",
        ),
        ("places=6", "places=9"),
        ("(-5, -10)", "(-5, -10), (0, 0)"),
        (
            "class TestCart",
            "@pytest.mark.skip\ndef test_new():\n    assert soon()\n\nclass TestCart",
        ),
        ("toBe(1200)", "toStrictEqual(1200)"),
        ("it('adds up'", "test(\"sums its items\""),
        (
            "function (t) {\n    t.strictEqual",
            "(sub) => {\n    sub.strictEqual",
        ),
        ("t.Errorf", "t.Fatalf"),
        ("t.strictEqual", "t.equal"),
        (
            "expect(cart.total()).toBe(1200);",
            "for (const [n, sum] of [[3, 1200]]) expect(cart.total(n)).toBe(sum);",
        ),
        (
            "if got := Total(tt.in); got != tt.want {\n\t\t\tt.Errorf(\"got %d\", got)\n\t\t}",
            "assert.Equal(t, tt.want, Total(tt.in))",
        ),
        (
            "assertEquals(1200, cart.total())",
            "assertThat(cart.total()).isEqualTo(1200)",
        ),
        ("under=90", "under=95"),
        (
            "name: log\n",
            "name: log\n        continue-on-error: true\n",
        ),
        ("^9.0.0", "^8.0.0"),
    ];
    for (from, to) in cases {
        assert_edits(&[(from, to, &[])]);
    }

    for (path, text) in FILES {
        assert_eq!(
            flags(&[(path, text, ""), (&format!("moved/{path}"), "", text)]),
            [],
            "{path}"
        );
    }

    let assertion = "assert_eq!(total(3), 1200, \"of {}\", text.len());";
    let test_head = "#[test]\n    fn totals";
    let extracted = RUST.replace(assertion, "look(text);").replace(
        test_head,
        &format!("fn look(text: &str) {{ {assertion} }}\n    {test_head}"),
    );
    assert_eq!(flags(&[("src/lib.rs", RUST, &extracted)]), []);
}

#[test]
fn tests_that_become_a_table_are_not_gone_and_one_left_out_of_it_is() {
    let single_test = |(name, input, expected)| {
        format!("def test_{name}():\n    assert parse({input}) == {expected}\n")
    };
    let old = [("a", "'x'", 1), ("b", "'yy'", 2), ("c", "'zzz'", 3)]
        .map(single_test)
        .concat();
    let table = |rows| {
        format!(
            "@pytest.mark.parametrize('text, n', [{rows}])\ndef test_all(text, n):\n    assert parse(text) == n\n"
        )
    };
    assert_eq!(
        flags(&[("test_a.py", &old, &table("('x', 1), ('yy', 2), ('zzz', 3)"))]),
        []
    );
    assert_eq!(
        flags(&[("test_a.py", &old, &table("('x', 1), ('zzz', 3)"))]),
        [(TestDeleted, 3)]
    );
}
