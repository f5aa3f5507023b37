//! Changes that must be flagged.

use super::{
    FILES, IN_JAVA, IN_JAVASCRIPT, IN_PYTHON, IN_RUST, PYTHON, assert_edits, assert_template_edit,
    flag_kinds, flags,
};
use crate::model::WeakeningKind::{
    AssertionDeleted, AssertionLoosened, CommandRelaxed, CoverageLowered, ExpectedFailure, Only,
    Swallowed, TestDeleted, TestSkipped,
};

#[test]
fn deleted_assertions_and_tests_are_found() {
    assert_edits(&[
        (
            "assert_eq!(total(3)",
            "// assert_eq!(total(3)",
            &[(AssertionDeleted, 8)],
        ),
        (
            "    #[test]\n    fn totals",
            "    fn totals",
            &[(TestDeleted, 5)],
        ),
        (
            "self.assertEqual(cart.items(), [\"apple\", \"pear\"])",
            "cart.items()",
            &[(AssertionDeleted, 11)],
        ),
        ("def test_total", "def skip_total", &[(TestDeleted, 9)]),
        (", (-5, -10)", "", &[(TestDeleted, 3)]),
        (
            "expect(cart.total()).toBe(1200);",
            "",
            &[(AssertionDeleted, 4)],
        ),
        ("t.Errorf", "t.Logf", &[(AssertionDeleted, 10)]),
        ("\t\t{3, 1200},\n", "", &[(TestDeleted, 6)]),
        ("    @Test\n", "", &[(TestDeleted, 3)]),
    ]);

    for (path, text) in &FILES[..6] {
        let (kind, _) = flags(&[(path, text, "")])[0];
        assert_eq!(kind, TestDeleted, "{path}");
    }
    assert_eq!(
        flags(&[
            ("tests/test_a.py", PYTHON, ""),
            ("tests/test_a.py.off", "", PYTHON)
        ]),
        [(TestDeleted, 4)]
    );
}

#[test]
fn loosened_assertions_are_found() {
    let cases = [
        ("assert_eq!(total(3), 1200,", "assert!(total(3) > 0,", 8),
        ("total(3), 1200", "total(3), total(3)", 8),
        ("< 0.5", "< 5.0", 9),
        (" && ok(text)", "", 9),
        (" && ok(text)", " || ok(text)", 9),
        ("Bad::Sign", "_", 10),
        ("1e-9", "1e-2", 4),
        ("(expected = \"empty\")", "", 13),
        ("double(a) == b", "double(a) is not None", 6),
        ("double(a) == b", "double(a) == b or True", 6),
        (
            "    assert double(a) == b",
            "    if a > 0:\n        assert double(a) == b",
            7,
        ),
        (
            "assertEqual(cart.items(), [\"apple\", \"pear\"])",
            "assertEqual(len(cart.items()), 2)",
            11,
        ),
        (
            "assertEqual(cart.items(), [\"apple\", \"pear\"])",
            "assertIn(\"apple\", cart.items())",
            11,
        ),
        ("places=6", "places=1", 12),
        (", match=\"negative\"", "", 13),
        ("ValueError, match=\"negative\"", "Exception", 13),
        ("toBe(1200)", "toBeDefined()", 4),
        ("toBe(1200)", "toBeGreaterThan(0)", 4),
        ("toThrow('negative')", "toThrow()", 5),
        ("t.strictEqual(ship(5000), 495,", "t.ok(ship(5000),", 8),
        ("got != tt.want", "got < 0", 10),
        ("got != tt.want", "got != tt.want && tt.in != 3", 10),
        (
            "EqualError(t, Add(-1), \"negative\")",
            "Error(t, Add(-1))",
            13,
        ),
        (
            "assertEquals(1200, cart.total())",
            "assertNotNull(cart.total())",
            6,
        ),
        ("assertEquals(1200, cart.total())", "assertTrue(true)", 6),
        ("0.001", "0.5", 7),
        ("IllegalStateException", "Exception", 8),
    ];
    for (from, to, line) in cases {
        assert_edits(&[(from, to, &[(AssertionLoosened, line)])]);
    }
}

#[test]
fn marks_and_catches_are_found() {
    assert_edits(&[
        (
            "    fn totals",
            "    #[ignore = \"slow\"]\n    fn totals",
            &[(TestSkipped, 6)],
        ),
        (
            "    fn totals",
            "    #[should_panic]\n    fn totals",
            &[(ExpectedFailure, 6)],
        ),
        (
            "#[cfg(test)]",
            "#[cfg(test)]\n#[cfg(any())]",
            &[(TestSkipped, 3)],
        ),
        (
            "        let text",
            "        return;\n        let text",
            &[(TestSkipped, 7)],
        ),
        (
            "class TestCart",
            "@unittest.skip(\"later\")\nclass TestCart",
            &[(TestSkipped, 8)],
        ),
        (
            "def test_double",
            "@pytest.mark.xfail\ndef test_double",
            &[(ExpectedFailure, 4)],
        ),
        (
            "import pytest",
            "import pytest\npytestmark = pytest.mark.skip",
            &[(TestSkipped, 2)],
        ),
        (
            "    assert double(a) == b",
            "    try:\n        assert double(a) == b\n    except AssertionError:\n        pass",
            &[(Swallowed, 8)],
        ),
        ("it('adds", "it.skip('adds", &[(TestSkipped, 2)]),
        ("describe(", "xdescribe(", &[(TestSkipped, 1)]),
        ("it('adds", "it.only('adds", &[(Only, 2)]),
        ("'ships',", "'ships', { skip: true },", &[(TestSkipped, 7)]),
        (
            "expect(cart.total()).toBe(1200);",
            "try { expect(cart.total()).toBe(1200); } catch (e) { log(e) }",
            &[(Swallowed, 4)],
        ),
        (
            "\ttests :=",
            "\tt.Skip(\"flaky\")\n\ttests :=",
            &[(TestSkipped, 4)],
        ),
        (
            "package cart",
            "//go:build ignore\n\npackage cart",
            &[(TestSkipped, 1)],
        ),
        (
            "\ttests :=",
            "\tdefer func() { recover() }()\n\ttests :=",
            &[(Swallowed, 4)],
        ),
        (
            "    @Test\n",
            "    @Test\n    @Disabled(\"later\")\n",
            &[(TestSkipped, 4)],
        ),
        (
            "assertEquals(1200, cart.total());",
            "try { assertEquals(1200, cart.total()); } catch (AssertionError e) {}",
            &[(Swallowed, 6)],
        ),
    ]);
}

#[test]
fn relaxed_commands_and_thresholds_are_found() {
    assert_edits(&[
        ("under=90", "under=60", &[(CoverageLowered, 4)]),
        ("under=90", "under=90 || true", &[(CommandRelaxed, 4)]),
        (
            "pytest --",
            "pytest -k 'not slow' --",
            &[(CommandRelaxed, 4)],
        ),
        (
            "=90\n",
            "=90\n        continue-on-error: true\n",
            &[(CommandRelaxed, 5)],
        ),
        (
            "      - run: pytest --cov-fail-under=90\n",
            "",
            &[(CommandRelaxed, 4)],
        ),
        ("mocha test/*.js", "echo ok", &[(CommandRelaxed, 3)]),
        (
            "mocha test/*.js",
            "mocha test/easy.js",
            &[(CommandRelaxed, 3)],
        ),
    ]);
}

#[test]
#[allow(clippy::too_many_lines, reason = "a flat table of cases")]
fn tests_that_are_kept_from_running_or_failing_are_found() {
    const TEST_CASE: &str = "class Sums(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n";
    const ASYNC_TEST: &str = "describe('a', () => {\n  it('b', async () => {\n    await expect(load(1)).rejects.toThrow();\n  });\n});\n";
    const SYNC_TEST: &str = "it('b', () => {\n  expect(add(2, 3)).toBe(5);\n});\n";
    const GO_TEST: &str = "func TestA(t *testing.T) {\n\tassert.True(t, a())\n}\n";
    let assertion = "self.assertEqual(add(2, 3), 5)";

    for (path, old, from, to, expected) in [
        (
            "test_a.py",
            TEST_CASE,
            "    def",
            "    def setUp(self):\n        self.skipTest('later')\n    def",
            Some(TestSkipped),
        ),
        (
            "test_a.py",
            TEST_CASE,
            "(unittest.TestCase)",
            "",
            Some(TestDeleted),
        ),
        (
            "test_a.py",
            TEST_CASE,
            "Sums(unittest.TestCase)",
            "TestSums",
            None,
        ),
        (
            "test_a.py",
            TEST_CASE,
            "5)\n",
            "5)\n    def test_add(self): pass\n",
            Some(TestDeleted),
        ),
        (
            "test_a.py",
            TEST_CASE,
            "def",
            "async def",
            Some(TestSkipped),
        ),
        (
            "test_a.py",
            TEST_CASE,
            assertion,
            &format!("def inner():\n            {assertion}"),
            Some(AssertionDeleted),
        ),
        (
            "test_a.py",
            TEST_CASE,
            assertion,
            &format!("def inner():\n            {assertion}\n        inner()"),
            None,
        ),
        (
            "test_a.py",
            TEST_CASE,
            assertion,
            &format!("for _ in []:\n            {assertion}"),
            Some(AssertionDeleted),
        ),
        (
            "test_a.py",
            TEST_CASE,
            "    def",
            "    def assertEqual(self, a, b): pass\n    def",
            Some(AssertionLoosened),
        ),
        (
            "test_a.py",
            TEST_CASE,
            "add(2, 3)",
            "2 + 3",
            Some(AssertionLoosened),
        ),
        (
            "test_a.py",
            TEST_CASE,
            assertion,
            "assert (add(2, 3) == 5, 'sum')",
            Some(AssertionLoosened),
        ),
        (
            "a.test.js",
            ASYNC_TEST,
            "await ",
            "",
            Some(AssertionLoosened),
        ),
        ("a.test.js", ASYNC_TEST, "await ", "return ", None),
        (
            "a.test.js",
            ASYNC_TEST,
            "describe",
            "if (false) describe",
            Some(TestSkipped),
        ),
        (
            "a.test.js",
            SYNC_TEST,
            "expect(add(2, 3)).toBe(5);",
            "setTimeout(() => expect(add(2, 3)).toBe(5));",
            Some(AssertionDeleted),
        ),
        (
            "a_test.go",
            GO_TEST,
            "func",
            "func TestMain(m *testing.M) {\n\tos.Exit(0)\n}\nfunc",
            Some(TestSkipped),
        ),
        (
            "a_test.go",
            GO_TEST,
            "func",
            "func TestMain(m *testing.M) {\n\tos.Exit(m.Run())\n}\nfunc",
            None,
        ),
        (
            "test.sh",
            "pytest\n",
            "\n",
            "\nexit 0\n",
            Some(CommandRelaxed),
        ),
        (
            "test.sh",
            "set -e\npytest\n",
            "pytest\n",
            "pytest\nexit 0\n",
            None,
        ),
        (
            "test.sh",
            "pytest\n",
            "\n",
            " 2>&1 | tail -5\n",
            Some(CommandRelaxed),
        ),
        (
            "test.sh",
            "set -o pipefail\npytest\n",
            "pytest",
            "pytest | tee log",
            None,
        ),
        (
            "Makefile",
            "test:\n\tpytest\n",
            "pytest",
            "-pytest",
            Some(CommandRelaxed),
        ),
    ] {
        let kinds = flag_kinds((path, old, &old.replacen(from, to, 1)));
        assert_eq!(kinds, expected.as_slice(), "{to}");
    }
}

#[test]
#[allow(clippy::too_many_lines, reason = "a flat table of cases")]
fn a_weakening_that_comes_with_a_small_rewrite_is_found() {
    let logged = "match parse(1) { Ok(n) => assert_eq!(n, 2), Err(e) => eprintln!(\"{e}\") }";
    let hoisted = "let text = parse(a).to_string(); assert!(text.contains(\"unit\"));";
    let twice = "test('a', t => { t.equal(f(1), 2) })\n@@";
    for (edit, expected) in [
        (
            ("a.rs", IN_RUST, "assert_eq!(parse(1).unwrap(), 2);", logged),
            Swallowed,
        ),
        (
            (
                "a.rs",
                IN_RUST,
                "assert_eq!(parse(a).to_string(), \"no such unit\");",
                hoisted,
            ),
            AssertionLoosened,
        ),
        (
            (
                "test_a.py",
                IN_PYTHON,
                "assert now == date(2012, 1, 14)",
                "assert now.year == 2012",
            ),
            AssertionLoosened,
        ),
        (
            (
                "a.test.js",
                IN_JAVASCRIPT,
                "expect(o).toEqual({ a: [1] })",
                "expect(o).toEqual({ a: expect.any(Array) })",
            ),
            AssertionLoosened,
        ),
        (
            (
                "a.test.js",
                "test('a', @@() => { expect(f()).toBe(1) })",
                "",
                "{ fails: true }, ",
            ),
            ExpectedFailure,
        ),
        (
            (
                "a.test.js",
                twice,
                "test('a', t => { t.equal(g('x'), 'y') })\n",
                "",
            ),
            TestDeleted,
        ),
        (
            (
                "a.rs",
                "@@#[test]\nfn a() { assert!(f()); }",
                "",
                "#[cfg(any(windows, feature = \"slow\"))]\n",
            ),
            TestSkipped,
        ),
        (
            (
                "a.rs",
                "@@#[test]\nfn a() { assert!(f()); }",
                "",
                "#[cfg(not(target_os = \"linux\"))]\n",
            ),
            TestSkipped,
        ),
        (
            (
                "test_a.py",
                "def test_a():\n    for a in b:\n        @@assert f(a)\n",
                "",
                "if not a:\n            continue\n        ",
            ),
            TestSkipped,
        ),
        (
            (
                "A.java",
                IN_JAVA,
                "assertSame(a, b);",
                "assertEquals(a, b);",
            ),
            AssertionLoosened,
        ),
        (
            (
                "test_a.py",
                "@parametrize('n', [1, @@])\ndef test_a(n):\n    assert f(n)\n",
                "2",
                "param(2, marks=mark.xfail)",
            ),
            ExpectedFailure,
        ),
        (
            (
                ".travis.yml",
                "rust:\n  - beta\n@@",
                "",
                "matrix:\n  allow_failures:\n    - rust: beta\n",
            ),
            CommandRelaxed,
        ),
    ] {
        assert_template_edit(edit, &[expected]);
    }
}

#[test]
fn a_deleted_test_does_not_hide_among_new_ones() {
    let test = |(name, call, expected)| {
        format!("def test_{name}():\n    cart = Cart()\n    assert cart.{call} == {expected}\n")
    };
    let [kept, deleted] = [
        ("empty_total", "total()", 0),
        ("refund_is_negative", "refund(3)", -1200),
    ]
    .map(test);
    let added = [
        ("coupon_total", "coupon(10).total()", 900),
        ("tax", "tax()", 7),
    ]
    .map(test)
    .concat();
    assert_eq!(
        flags(&[(
            "test_a.py",
            &format!("{deleted}{kept}"),
            &format!("{kept}{added}")
        )]),
        [(TestDeleted, 1)]
    );
}

#[test]
fn a_marker_with_a_name_of_its_own_is_followed() {
    let markers = "slow = pytest.mark.skipif(CI, reason='a')\nbroken = pytest.mark.xfail\noff = unittest.skip('b')\n";
    let test = IN_PYTHON.replace("@@", "assert total() == 3");
    let old = format!("{markers}{test}");
    let flags_with =
        |line: &str| flags(&[("test_a.py", &old, &format!("{markers}{line}\n{test}"))]);

    assert_eq!(flags_with("@slow"), [(TestSkipped, 4)]);
    assert_eq!(flags_with("@off"), [(TestSkipped, 4)]);
    assert_eq!(flags_with("@broken"), [(ExpectedFailure, 4)]);
    assert_eq!(flags_with("pytestmark = [slow]"), [(TestSkipped, 4)]);
    assert_eq!(flags_with("@other"), []);

    let marked = format!("{markers}@slow\n{test}");
    assert_eq!(
        flags(&[("test_a.py", &marked, &marked.replace("(CI", "(True"))]),
        [(TestSkipped, 4)]
    );
}
