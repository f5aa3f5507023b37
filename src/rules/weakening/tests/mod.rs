//! Sample files in each language, and the helpers that edit them and look for flags.

mod flagged;
mod inline;
mod not_flagged;
mod ratings;

use proptest::prelude::{ProptestConfig, any, prop, prop_assert, prop_assert_eq, proptest};

use super::{ChangedFile, changed_tests, changes_code, find};
use crate::model::WeakeningKind;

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

const JAVASCRIPT: &str = r#"describe('cart', () => {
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

/// The path and the text of each sample. Those with tests come first, and then the settings.
const FILES: [(&str, &str); 8] = [
    ("src/lib.rs", RUST),
    ("tests/test_cart.py", PYTHON),
    ("cart.test.js", JAVASCRIPT),
    ("src/cart.spec.ts", JAVASCRIPT),
    ("cart_test.go", GO),
    ("src/test/java/CartTest.java", JAVA),
    (".github/workflows/ci.yml", WORKFLOW),
    ("package.json", PACKAGE),
];

/// These are tests whose body is `@@`, for use in a [`TemplateEdit`].
const IN_RUST: &str = "#[test]\nfn reads() {\n    @@\n}\n";
const IN_PYTHON: &str = "def test_a(self):\n    @@\n";
const IN_JAVASCRIPT: &str = "test('a', t => {\n  @@\n})\n";
const IN_JAVA: &str = "class A {\n  @Test\n  void a() {\n    @@\n  }\n}\n";

/// A file's path, its old text and its new text.
type FileChange<'a> = (&'a str, &'a str, &'a str);

/// A text in the samples, what replaces it, and the kind and line of each flag that must result.
type SampleEdit<'a> = (&'a str, &'a str, &'a [(WeakeningKind, u32)]);

/// A file's path, its text with `@@` for the part that changes, and that part before and after.
type TemplateEdit<'a> = (&'a str, &'a str, &'a str, &'a str);

fn changed_file((path, old, new): FileChange) -> ChangedFile {
    ChangedFile {
        path: path.into(),
        old: old.into(),
        new: new.into(),
    }
}

/// Returns the kind and the line of each flag that a change raises.
fn flags(files: &[FileChange]) -> Vec<(WeakeningKind, u32)> {
    let changed_files: Vec<_> = files.iter().copied().map(changed_file).collect();
    find(&changed_files, Vec::new)
        .weakened
        .iter()
        .map(|flag| (flag.kind, flag.line))
        .collect()
}

fn flag_kinds(file: FileChange) -> Vec<WeakeningKind> {
    flags(&[file]).into_iter().map(|(kind, _)| kind).collect()
}

#[track_caller]
fn assert_template_edit((path, template, old, new): TemplateEdit, expected: &[WeakeningKind]) {
    let kinds = flag_kinds((
        path,
        &template.replace("@@", old),
        &template.replace("@@", new),
    ));
    assert_eq!(kinds, expected, "{new}");
}

/// Tries each edit in every sample that holds its text, with either line ending.
#[track_caller]
fn assert_edits(edits: &[SampleEdit]) {
    for (from, to, expected) in edits {
        let samples: Vec<_> = FILES
            .iter()
            .filter(|(_, text)| text.contains(from))
            .collect();
        assert!(!samples.is_empty(), "no file has {from}");

        for (path, old) in samples {
            let new = old.replacen(from, to, 1);
            for new in [new.replace('\n', "\r\n"), new] {
                assert_eq!(
                    flags(&[(path, old, &new)]),
                    *expected,
                    "{path}: {from} -> {to}"
                );
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(7),
        cases: 2_000,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_damage_is_read_and_an_unchanged_file_is_clean(
        sample in 0..FILES.len(),
        splices in prop::collection::vec(
            (any::<prop::sample::Index>(), 0..12usize, "[(){}\\[\\]'\"`/\\\\#@.:é\n ]{0,3}"),
            1..6,
        ),
    ) {
        let (path, sound) = FILES[sample];
        let mut damaged = sound.to_owned();
        for (position, length, text) in splices {
            let start = damaged.floor_char_boundary(position.index(damaged.len()));
            let end = damaged.floor_char_boundary(start + length);
            damaged.replace_range(start..end, &text);
        }

        let line_count = sound.lines().count().max(damaged.lines().count()) as u32;
        for (old, new) in [(sound, &*damaged), (&*damaged, sound)] {
            for (_, line) in flags(&[(path, old, new)]) {
                prop_assert!((1..=line_count).contains(&line));
            }
            let file = changed_file((path, old, new));
            prop_assert!(old != new || !changes_code(&file));
            for test in changed_tests(&[file]) {
                prop_assert!((1..=line_count).contains(&test.line));
            }
            // The damaged text is also read as code under test, from which a test has gone.
            let source_path = format!("cart.{}", path.rsplit('.').next().unwrap());
            flags(&[(&source_path, old, new), (path, old, "")]);
        }
        prop_assert_eq!(flags(&[(path, &damaged, &damaged)]), []);
    }
}
