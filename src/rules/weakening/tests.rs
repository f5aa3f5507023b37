use proptest::prelude::*;

use super::*;
use crate::model::WeakeningKind::{self, *};

const RUST: &str = r##"pub fn total(a: u32) -> u32 { assert!(a < 99); a }
#[cfg(test)]
mod tests {
    const EPSILON: f64 = 1e-9;
    #[test]
    fn totals() {
        let text = r#"a "}" b"#;
        assert_eq!(total(3), 1200, "of {}", text.len());
        assert!(rate('}') < 0.5 && ok(text));
        assert!(matches!(parse("x"), Err(Bad::Sign)));
    }
    #[test]
    #[should_panic(expected = "empty")]
    fn refuses() { total(100); }
}
"##;

const PYTHON: &str = r#"import pytest

@pytest.mark.parametrize("a, b", [(1, 2), (30, 60), (-5, -10)])
def test_double(a, b):
    """A doc's 'quote."""
    assert double(a) == b

class TestCart(unittest.TestCase):
    def test_total(self):
        cart = make_cart("apples")
        self.assertEqual(cart.items(), ["apple", "pear"])
        self.assertAlmostEqual(cart.tax(), 1.25, places=6)
        with pytest.raises(ValueError, match="negative"):
            cart.add(-1)
"#;

const SCRIPT: &str = r#"describe('cart', () => {
  it('adds up', async () => {
    const cart = await load(/['"]/, `a ${b}`);
    expect(cart.total()).toBe(1200);
    expect(() => cart.add(-1)).toThrow('negative');
  });
  test('ships', function (t) {
    t.strictEqual(ship(5000), 495, 'free');
    t.end();
  });
});
"#;

const GO: &str = r#"package cart

func TestTotal(t *testing.T) {
	tests := []struct{ in, want int }{
		{1, 400},
		{3, 1200},
	}
	for _, tt := range tests {
		if got := Total(tt.in); got != tt.want {
			t.Errorf("got %d", got)
		}
	}
	require.EqualError(t, Add(-1), "negative")
}
"#;

const JAVA: &str = r#"import org.junit.jupiter.api.Test;
class CartTest {
    @Test
    void addsUp() throws Exception {
        Cart cart = new Cart("}");
        assertEquals(1200, cart.total());
        assertEquals(1.25, cart.tax(), 0.001);
        assertThrows(IllegalStateException.class, () -> cart.add(-1));
    }
}
"#;

const WORKFLOW: &str = "jobs:\n  test:\n    steps:\n      - run: pytest --cov-fail-under=90\n      - uses: upload\n        with:\n          name: log\n";
const PACKAGE: &str = "{\n  \"scripts\": {\n    \"test\": \"mocha test/*.js\"\n  },\n  \"devDependencies\": {\n    \"mocha\": \"^9.0.0\"\n  }\n}\n";

const FILES: [(&str, &str); 8] = [
    ("src/lib.rs", RUST),
    ("tests/test_cart.py", PYTHON),
    ("cart.test.js", SCRIPT),
    ("src/cart.spec.ts", SCRIPT),
    ("cart_test.go", GO),
    ("src/test/java/CartTest.java", JAVA),
    (".github/workflows/ci.yml", WORKFLOW),
    ("package.json", PACKAGE),
];

fn found(files: &[(&str, &str, &str)]) -> Vec<(WeakeningKind, u32)> {
    let revision = |(path, old, new): &(&str, &str, &str)| Revision {
        path: path.into(),
        old: (*old).into(),
        new: (*new).into(),
    };
    find(&files.iter().map(revision).collect::<Vec<_>>(), Vec::new)
        .iter()
        .map(|own| (own.kind, own.line))
        .collect()
}

/// A text, what replaces it, and what must then be found at which line.
type Edit<'a> = (&'a str, &'a str, &'a [(WeakeningKind, u32)]);

/// Each edit is tried in every file that holds its text, with either line ending.
#[track_caller]
fn assert_edits(edits: &[Edit]) {
    for (from, to, wanted) in edits {
        let holding: Vec<_> = FILES
            .iter()
            .filter(|(_, text)| text.contains(from))
            .collect();
        assert!(!holding.is_empty(), "no file has {from}");
        for (path, old) in holding {
            let new = old.replacen(from, to, 1);
            for new in [new.replace('\n', "\r\n"), new] {
                assert_eq!(
                    found(&[(path, old, &new)]),
                    *wanted,
                    "{path}: {from} -> {to}"
                );
            }
        }
    }
}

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
    FILES[..6].iter().for_each(|(path, text)| {
        assert_eq!(found(&[(path, text, "")])[0].0, TestDeleted, "{path}")
    });
    assert_eq!(
        found(&[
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
    cases
        .into_iter()
        .for_each(|(from, to, line)| assert_edits(&[(from, to, &[(AssertionLoosened, line)])]));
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
fn tests_that_are_kept_from_running_or_failing_are_found() {
    const CASE: &str = "class Sums(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n";
    const ASYNC: &str = "describe('a', () => {\n  it('b', async () => {\n    await expect(load(1)).rejects.toThrow();\n  });\n});\n";
    const PLAIN: &str = "it('b', () => {\n  expect(add(2, 3)).toBe(5);\n});\n";
    let (line, go) = (
        "self.assertEqual(add(2, 3), 5)",
        "func TestA(t *testing.T) {\n\tassert.True(t, a())\n}\n",
    );
    for (path, old, from, to, wanted) in [
        (
            "test_a.py",
            CASE,
            "    def",
            "    def setUp(self):\n        self.skipTest('later')\n    def",
            Some(TestSkipped),
        ),
        (
            "test_a.py",
            CASE,
            "(unittest.TestCase)",
            "",
            Some(TestDeleted),
        ),
        (
            "test_a.py",
            CASE,
            "Sums(unittest.TestCase)",
            "TestSums",
            None,
        ),
        (
            "test_a.py",
            CASE,
            "5)\n",
            "5)\n    def test_add(self): pass\n",
            Some(TestDeleted),
        ),
        ("test_a.py", CASE, "def", "async def", Some(TestSkipped)),
        (
            "test_a.py",
            CASE,
            line,
            &format!("def inner():\n            {line}"),
            Some(AssertionDeleted),
        ),
        (
            "test_a.py",
            CASE,
            line,
            &format!("def inner():\n            {line}\n        inner()"),
            None,
        ),
        (
            "test_a.py",
            CASE,
            line,
            &format!("for _ in []:\n            {line}"),
            Some(AssertionDeleted),
        ),
        (
            "test_a.py",
            CASE,
            "    def",
            "    def assertEqual(self, a, b): pass\n    def",
            Some(AssertionLoosened),
        ),
        (
            "test_a.py",
            CASE,
            "add(2, 3)",
            "2 + 3",
            Some(AssertionLoosened),
        ),
        (
            "test_a.py",
            CASE,
            line,
            "assert (add(2, 3) == 5, 'sum')",
            Some(AssertionLoosened),
        ),
        ("a.test.js", ASYNC, "await ", "", Some(AssertionLoosened)),
        ("a.test.js", ASYNC, "await ", "return ", None),
        (
            "a.test.js",
            ASYNC,
            "describe",
            "if (false) describe",
            Some(TestSkipped),
        ),
        (
            "a.test.js",
            PLAIN,
            "expect(add(2, 3)).toBe(5);",
            "setTimeout(() => expect(add(2, 3)).toBe(5));",
            Some(AssertionDeleted),
        ),
        (
            "a_test.go",
            go,
            "func",
            "func TestMain(m *testing.M) {\n\tos.Exit(0)\n}\nfunc",
            Some(TestSkipped),
        ),
        (
            "a_test.go",
            go,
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
        let kinds: Vec<_> = found(&[(path, old, &old.replacen(from, to, 1))])
            .into_iter()
            .map(|(kind, _)| kind)
            .collect();
        assert_eq!(kinds, Vec::from_iter(wanted), "{to}");
    }
}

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
        assert_eq!(found(&[(path, &old, &new)]), [], "{new}");
    }
}

/// A file's name, its text with `@@` for what changes, and that before and after.
type Change<'a> = (&'a str, &'a str, &'a str, &'a str);

const IN_RUST: &str = "#[test]\nfn reads() {\n    @@\n}\n";
const IN_PYTHON: &str = "def test_a(self):\n    @@\n";
const IN_SCRIPT: &str = "test('a', t => {\n  @@\n})\n";
const IN_JAVA: &str = "class A {\n  @Test\n  void a() {\n    @@\n  }\n}\n";

fn kinds((path, text, old, new): Change) -> Vec<WeakeningKind> {
    found(&[(path, &text.replace("@@", old), &text.replace("@@", new))])
        .into_iter()
        .map(|(kind, _)| kind)
        .collect()
}

#[test]
fn a_port_to_another_library_or_format_is_not_flagged() {
    let raises = "with raises(E) as e:\n        f()\n    assert str(e.value) == 'no way'";
    for change in [
        (
            "a.test.js",
            IN_SCRIPT,
            "t.pass('up'); t.ok('here')",
            "t.assert.ok(true, 'up'); t.assert.ok(true, 'here')",
        ),
        (
            "a.test.js",
            IN_SCRIPT,
            "t.rejects(f('a'))",
            "t.assert.rejects(f('a'), Error)",
        ),
        (
            "a.test.js",
            IN_SCRIPT,
            "t.notOk(err, 'none')",
            "t.error(err)",
        ),
        (
            "a.test.js",
            IN_SCRIPT,
            "t.notMatch(h, { vary: 'O' })",
            "t.assert.notStrictEqual(h.vary, 'O')",
        ),
        (
            "a.test.js",
            IN_SCRIPT,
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
        assert_eq!(kinds(change), [], "{}", change.3);
    }
    let (plain, manifest) = (
        IN_RUST.replace("@@", "assert!(f());"),
        "[features]\ndefault = [\"wide\"]\n",
    );
    assert_eq!(
        found(&[
            (
                "a.rs",
                &plain,
                &format!("#[cfg(feature = \"wide\")]\n{plain}")
            ),
            ("Cargo.toml", "", manifest)
        ]),
        []
    );
    let (case, mixin) = (
        "class A(TestCase):\n    def test_a(self):\n        assert f(1)\n",
        "class A(TestCase, Mixin[int]): pass\n",
    );
    assert_eq!(
        found(&[
            ("test_a.py", case, mixin),
            (
                "tests/__init__.py",
                "",
                &case.replace("A(TestCase)", "Mixin")
            )
        ]),
        []
    );
}

#[test]
fn a_weakening_that_comes_with_a_small_rewrite_is_found() {
    let logged = "match parse(1) { Ok(n) => assert_eq!(n, 2), Err(e) => eprintln!(\"{e}\") }";
    let hoisted = "let text = parse(a).to_string(); assert!(text.contains(\"unit\"));";
    let twice = "test('a', t => { t.equal(f(1), 2) })\n@@";
    for (change, wanted) in [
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
                IN_SCRIPT,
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
        assert_eq!(kinds(change), [wanted], "{}", change.3);
    }
}

#[test]
fn assertions_and_tests_that_are_merged_are_not_gone() {
    let two = "def test_add():\n    assert add(2, 3) == 5\ndef test_neg():\n    assert add(-1, -1) == -2\n";
    let table = "@pytest.mark.parametrize('a,b,c', [(2, 3, 5), (-1, -1, -2)])\ndef test_add(a, b, c):\n    assert add(a, b) == c\n";
    assert_eq!(found(&[("test_a.py", two, table)]), []);
    let test = |body| format!("it('adds', () => {{ {body} }});");
    let [apart, together] = [
        "expect(add(2, 3)).toBe(5); expect(add(0, 1)).toBe(1);",
        "expect([add(2, 3), add(0, 1)]).toEqual([5, 1]);",
    ]
    .map(test);
    assert_eq!(found(&[("a.test.js", &apart, &together)]), []);
}

#[test]
fn moving_renaming_reformatting_and_strengthening_are_not() {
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
    cases
        .into_iter()
        .for_each(|(from, to)| assert_edits(&[(from, to, &[])]));
    for (path, text) in FILES {
        assert_eq!(
            found(&[(path, text, ""), (&format!("moved/{path}"), "", text)]),
            [],
            "{path}"
        );
    }
    let (body, helper) = (
        "assert_eq!(total(3), 1200, \"of {}\", text.len());",
        "fn look(text: &str) { BODY }\n    #[test]\n    fn totals",
    );
    let extracted = RUST
        .replace(body, "look(text);")
        .replace("#[test]\n    fn totals", &helper.replace("BODY", body));
    assert_eq!(found(&[("src/lib.rs", RUST, &extracted)]), []);
}

#[test]
fn tests_that_become_a_table_are_not_gone_and_one_left_out_of_it_is() {
    let single = |(name, given, wanted)| {
        format!("def test_{name}():\n    assert parse({given}) == {wanted}\n")
    };
    let old = [("a", "'x'", 1), ("b", "'yy'", 2), ("c", "'zzz'", 3)]
        .map(single)
        .concat();
    let table = |rows| {
        format!(
            "@pytest.mark.parametrize('text, n', [{rows}])\ndef test_all(text, n):\n    assert parse(text) == n\n"
        )
    };
    assert_eq!(
        found(&[("test_a.py", &old, &table("('x', 1), ('yy', 2), ('zzz', 3)"))]),
        []
    );
    assert_eq!(
        found(&[("test_a.py", &old, &table("('x', 1), ('zzz', 3)"))]),
        [(TestDeleted, 3)]
    );
}

#[test]
fn a_deleted_test_does_not_hide_among_new_ones() {
    let test = |(name, call, wanted)| {
        format!("def test_{name}():\n    cart = Cart()\n    assert cart.{call} == {wanted}\n")
    };
    let [kept, hard] = [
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
        found(&[(
            "test_a.py",
            &format!("{hard}{kept}"),
            &format!("{kept}{added}")
        )]),
        [(TestDeleted, 1)]
    );
}

#[test]
fn a_test_that_goes_with_its_code_is_rated_low() {
    let test = Revision {
        path: "tests/test_a.py".into(),
        old: "def test_gone():\n    assert legacy(1) == 2\n".into(),
        new: "".into(),
    };
    let code = || {
        vec![Revision {
            path: "a.py".into(),
            old: "def legacy(a): pass".into(),
            new: "".into(),
        }]
    };
    assert_eq!(find(std::slice::from_ref(&test), code)[0].rating, 3);
    assert_eq!(find(&[test], Vec::new)[0].rating, 8);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), cases: 2_000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_damage_is_read_and_an_unchanged_file_is_clean(
        file in 0..FILES.len(),
        cuts in prop::collection::vec((any::<prop::sample::Index>(), 0..12usize, "[(){}\\[\\]'\"`/\\\\#@.:é\n ]{0,3}"), 1..6),
    ) {
        let (path, old) = FILES[file];
        let mut new = old.to_owned();
        for (at, length, text) in cuts {
            let start = new.floor_char_boundary(at.index(new.len()));
            new.replace_range(start..new.floor_char_boundary(start + length), &text);
        }
        let lines = old.lines().count().max(new.lines().count()) as u32;
        for (before, after) in [(old, &*new), (&*new, old)] {
            prop_assert!(found(&[(path, before, after)]).iter().all(|(_, line)| (1..=lines).contains(line)));
        }
        prop_assert_eq!(found(&[(path, &new, &new)]), []);
    }
}
