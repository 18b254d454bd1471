//! The fixed set of labels that name the kinds of cause.

use serde::{Deserialize, Serialize};

/// The variants go from the most specific to the least, and a cell's labels are given in that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
pub enum Label {
    /// The cell kept its value, though a rule says that it must change.
    NotConverted,
    KeyMismatch,
    Renumbered,
    MissingRange,
    /// The removed or added rows are exactly those of some categories.
    Filter,
    Duplication,
    SchemaRename,
    /// The cell changed only because the inputs of its formula did.
    Consequence,
    ColumnSwap,
    SourceOutage,
    TypeCast,
    TimeZoneShift,
    DateSwap,
    UnitChange,
    BusinessRuleChange,
    CategoricalRemap,
    Derived,
    Reformat,
    Encoding,
    Truncation,
    Rounding,
    NullInflation,
    NullFill,
    Formatting,
    Typo,
    Other,
}

impl Label {
    /// How soon a person should look. 0 is for the unexplained, 1 for lost data, 2 for altered meaning, and 3 for the
    /// harmless.
    pub fn urgency(self) -> u8 {
        use Label::*;
        match self {
            Other | NotConverted => 0,
            MissingRange | SourceOutage | NullInflation | Duplication | ColumnSwap | Truncation | TypeCast
            | Encoding | Typo | Filter => 1,
            Derived | Consequence => 2,
            Reformat | Renumbered => 3,
            KeyMismatch | TimeZoneShift | DateSwap | UnitChange | BusinessRuleChange | CategoricalRemap | NullFill => 2,
            Rounding | Formatting | SchemaRename => 3,
        }
    }
}
