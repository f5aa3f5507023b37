//! The demo's project: a made-up shop with a few faults, and the loops that work on it.

use std::path::Path;

use fs_err as fs;

use crate::Result;

// The ids of the bundled loops.
pub const FIX_BUG: &str = "LOOP-51";
pub const BUILD_FEATURE: &str = "LOOP-52";
pub const ADDRESS_REVIEW: &str = "LOOP-53";
pub const FIX_CI: &str = "LOOP-54";
pub const TRIAGE: &str = "LOOP-55";

/// One version of one of the shop's files.
#[derive(Clone, Copy)]
pub struct ShopFile {
    pub path: &'static str,
    pub text: &'static str,
}

impl ShopFile {
    pub fn write_in(self, checkout: &Path) -> Result<()> {
        write_file(&checkout.join(self.path), self.text)
    }

    /// Whether the current folder has exactly this version of the file.
    pub fn is_in_current_dir(self) -> bool {
        fs::read_to_string(self.path).is_ok_and(|text| text == self.text)
    }
}

pub const README: ShopFile = ShopFile {
    path: "README.md",
    text: "A shop's prices, made up for loopdeck's demo. Its agent is a script, and no model is called.\n",
};

/// The shop as it is when the demo's runs start.
pub const FILES: [ShopFile; 8] = [
    README,
    ShopFile {
        path: "loopdeck.toml",
        text: "check = \"sh test.sh\"\n",
    },
    ShopFile {
        path: "price.sh",
        text: "# total CENTS COUNT [PERCENT_OFF]\ntotal() {\n    echo $(($1 * $2 - ${3:-0}))\n}\n",
    },
    ShopFile {
        path: "tests/total.sh",
        text: "expect 1200 \"$(total 400 3)\"\n",
    },
    ShopFile {
        path: "report.py",
        text: "def average(cents):\n    return round(sum(cents) / len(cents))\n",
    },
    ShopFile {
        path: "tests/test_report.py",
        text: "from report import average\n\n\ndef test_average_order():\n    assert average([1000, 1001, 1001]) == 1001\n",
    },
    ShopFile {
        path: "nightly.sh",
        text: "DATABASE=127.0.0.1:5432 sh test.sh\n",
    },
    ShopFile {
        path: "test.sh",
        text: r#"expect() {
    [ "$1" = "$2" ] || { echo "$test: expected $1, got $2"; exit 1; }
}
for part in price.sh shipping.sh; do [ ! -f $part ] || . ./$part; done
for test in tests/*.sh; do . "./$test"; echo "ok $test"; done
"#,
    },
];

/// Writes a file, and makes any folders that it needs.
pub fn write_file(path: &Path, text: &str) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    Ok(fs::write(path, text)?)
}
