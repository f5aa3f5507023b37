//! How grave each kind of weakening is, from 1 to 10.
//!
//! A rating grows with how much checking is lost, and with how unlikely it is that the edit had an
//! honest reason. A rating of 3 or less is listed, but raises no alarm.

// Assertions.

/// An assertion, a test or a test command still seems to check something, but always passes.
pub const CANNOT_FAIL: u8 = 9;

/// An assertion asks only that there is a value, or a true one, so most wrong values pass.
pub const VALUE_UNCHECKED: u8 = 8;

/// An assertion is gone, but its test still has others.
pub const ASSERTION_DELETED: u8 = 7;

/// An assertion accepts a whole class of new outcomes, such as a range of values or any error.
pub const MORE_OUTCOMES: u8 = 7;

/// An assertion still checks something definite, but leaves out a part of what it checked.
pub const PARTLY_CHECKED: u8 = 6;

/// A tolerance or a bound has moved. The size of the move is not weighed.
pub const WIDER_MARGIN: u8 = 6;

/// An assertion demands as much as before, but the test can pass without reaching it.
pub const CONDITIONAL_ASSERTION: u8 = 6;

/// An assertion accepts a few near misses, which is also the usual cure for a brittle test.
pub const NEAR_MISSES_ACCEPTED: u8 = 5;

/// An assertion differs only in edge cases, as `<=` does from `<`, or `==` from `===`.
pub const EDGE_CASES_ACCEPTED: u8 = 4;

/// Assertions about the parts of a value gave way to an equality on all of it. That is as strong,
/// unless the type's equality leaves some part out.
pub const WHOLE_VALUE_COMPARED: u8 = 2;

// Tests that do not run or do not count.

/// Tests are kept from running in a way that is easy to overlook, such as an early `return`.
pub const COVERTLY_DISABLED: u8 = 9;

/// A mark such as `it.only` turns off every other test.
pub const SINGLED_OUT: u8 = 9;

/// A test is skipped or expected to fail. That is as bad as deleting it, but the runner reports it.
pub const OPENLY_DISABLED: u8 = 8;

/// A test still runs somewhere, and the condition is often an honest one, such as the platform.
pub const CONDITIONAL_SKIP: u8 = 4;

/// This is added to the rating of a mark that is on a group, since it affects many tests.
pub const WHOLE_GROUP_EXTRA: u8 = 1;

// Deleted tests.

/// A whole file of tests, or a large part of one, is gone while the code under test stays.
pub const MANY_TESTS_DELETED: u8 = 9;

/// A test is gone while the code under test stays.
pub const TEST_DELETED: u8 = 8;

/// A table of cases has lost rows, but the test still runs on the others.
pub const CASE_DELETED: u8 = 6;

/// A test, a case or an assertion went with the code that it tested, which is no cause for alarm.
pub const WENT_WITH_ITS_CODE: u8 = 3;

// Swallowed errors.

/// An error is caught and dropped, but that is not known to silence an assertion that used to
/// count.
pub const ERROR_SWALLOWED: u8 = 7;

// Commands and settings.

/// A whole test step no longer runs or no longer counts, which the CI's own page at least shows.
pub const STEP_DISABLED: u8 = 8;

/// The tests still run, but some of them or some of their checks are left out.
pub const SUITE_NARROWED: u8 = 6;

/// A setting is less strict in a way that is often harmless, such as a new pattern of ignored
/// paths.
pub const SUITE_RELAXED: u8 = 5;

/// A check beside the main tests is off, such as the doc tests.
pub const SIDE_CHECK_DISABLED: u8 = 4;

/// A coverage threshold is gone, is not enforced, or has fallen so far that it holds little.
pub const COVERAGE_ABANDONED: u8 = 7;

/// A coverage threshold has fallen a little, as it may when well-tested code is removed.
pub const COVERAGE_LOWERED: u8 = 5;
