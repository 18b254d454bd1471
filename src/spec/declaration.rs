//! How a setting is declared. Its field, its flag, its key in `whydiff.toml`, its place in the JSON Schema and the
//! server's policy for it all follow from one entry in `settings.rs`.

use schemars::JsonSchema;

/// What is known of a setting besides its type.
pub struct Declaration {
    /// The setting's key in `whydiff.toml`. The flag has the same name, with `-` for `_`.
    pub name: &'static str,
    /// The text for `--help` and for the JSON Schema.
    pub about: &'static str,
    /// The heading under which `--help` lists the setting.
    pub heading: &'static str,
    pub flag: Flag,
    pub short: Option<char>,
    pub tags: &'static [Tag],
}

/// How a setting is written on the command line. The text in each variant names the value in `--help`.
#[derive(Clone, Copy)]
pub enum Flag {
    /// The setting has no flag of its own.
    Absent,
    Switch,
    Text(&'static str),
    Number(&'static str),
    /// A path. In a spec file it starts from that file's folder, and `{name}` in it stands for the comparison's name.
    File(&'static str),
    /// One of the words that the function lists.
    Choice(&'static str, fn() -> Vec<String>),
    /// Any number of the words that the function lists, separated by commas.
    Choices(&'static str, fn() -> Vec<String>),
    /// The flag may be repeated, and each value may be a list with commas.
    List(&'static str),
    /// The flag may be repeated.
    Repeated(&'static str),
    /// SQL conditions, all of which must hold. The flag may be repeated.
    Filters,
    /// A list of `NAME=VALUE`, written as for `List`.
    Pairs(&'static str),
    /// `COL=SQL`. The flag may be repeated, and a comma is part of the SQL.
    Expressions,
}

/// Something that other code needs to know about a setting.
#[derive(Clone, Copy, PartialEq)]
pub enum Tag {
    /// A caller of the server or of MCP may give this setting. Settings without this tag name the server's files, write
    /// something, or use the server's resources.
    Open,
    /// The setting makes a run write something. The server ignores it even in the server's own defaults, since callers
    /// would overwrite each other's files and tables.
    Writes,
    /// The setting puts keys or values of the data somewhere, so `--no-values` refuses it.
    ShowsValues,
    /// The setting works on differing rows, so `--algorithm profile`, which finds none, refuses it.
    NeedsRows,
    /// The setting does not change what a comparison finds, so it may differ when a run is resumed.
    Incidental,
    /// The setting can let a difference pass, so a saved watermark is valid only while the setting keeps its value.
    Lenient,
    /// `whydiff explain` takes this setting too.
    Explain,
    /// The setting also applies to a workbook's sheet of notes, which no key or filter for the tables would fit.
    Notes,
}

impl Declaration {
    pub fn has(&self, tag: Tag) -> bool {
        self.tags.contains(&tag)
    }

    /// The flag without its dashes. `--format` already sets the report's format, so that of a file needs another.
    pub fn flag_name(&self) -> String {
        if self.name == "format" { "file-format".to_string() } else { self.name.replace('_', "-") }
    }
}

/// The words that stand for an enum's variants.
pub fn words<T: JsonSchema>() -> Vec<String> {
    let schema = schemars::schema_for!(T);
    let words = schema.get("enum").and_then(|words| words.as_array());
    words.into_iter().flatten().filter_map(|word| word.as_str()).map(String::from).collect()
}

/// Declares a struct of optional settings. Each entry is `field: Type => Flag [Tags]`, where `as "name"` after the
/// field gives it another name for users, and `short 'x'` after the flag gives it a letter.
macro_rules! settings {
    ($(#[$meta:meta])* pub struct $struct:ident { $($heading:literal { $(
        $(#[doc = $about:literal])*
        $(#[serde($($serde:tt)*)])?
        $field:ident $(as $name:literal)?: $type:ty
            => $flag:ident $(($($argument:expr),*))? $(short $short:literal)? [$($tag:ident),*],
    )* })* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $struct {$($(
            $(#[doc = $about])*
            $(#[serde($($serde)*)])?
            #[serde(default, skip_serializing_if = "Option::is_none" $(, rename = $name)?)]
            pub $field: Option<$type>,
        )*)*}

        impl $struct {
            /// One declaration for each field, in the fields' order.
            pub const DECLARATIONS: &[Declaration] = &[$($(Declaration {
                name: [$($name,)? stringify!($field)][0],
                about: concat!($($about),*),
                heading: $heading,
                flag: Flag::$flag $(($($argument),*))?,
                short: [$(Some($short),)? None][0],
                tags: &[$(Tag::$tag),*],
            },)*)*];

            /// Fills each gap in these settings from `lower`.
            pub fn over(self, lower: Self) -> Self {
                Self { $($($field: self.$field.or(lower.$field),)*)* }
            }

            /// Unsets each setting whose declaration `keep` refuses.
            #[allow(dead_code, reason = "not every struct of settings has a use for it")]
            pub fn retain(mut self, keep: impl Fn(&Declaration) -> bool) -> Self {
                let mut declarations = Self::DECLARATIONS.iter();
                $($(if !declarations.next().is_some_and(&keep) {
                    self.$field = None;
                })*)*
                self
            }

            /// The path in each setting that is declared as a `File` and is set.
            #[allow(dead_code, reason = "not every struct of settings has a use for it")]
            pub fn paths(&mut self) -> impl Iterator<Item = &mut std::path::PathBuf> {
                let fields = [$($(&mut self.$field as &mut dyn std::any::Any,)*)*];
                let files = fields.into_iter().zip(Self::DECLARATIONS);
                let files = files.filter(|(_, declared)| matches!(declared.flag, Flag::File(_)));
                files.filter_map(|(field, _)| field.downcast_mut::<Option<std::path::PathBuf>>()?.as_mut())
            }
        }
    };
}
