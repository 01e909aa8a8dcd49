// SPDX-License-Identifier: GPL-2.0

//! What traces and state tables share: `# key: value` lines, a header row, then rows.

use std::borrow::Cow;
use std::io::{self, Read, Write};

use csv::{ByteRecord, ReaderBuilder};

use crate::input::{Error, Lines, MAX_LINE_BYTES};

/// The newest version of the trace and table formats, which is the one written.
pub(crate) const FORMAT: u64 = 1;

/// How many lines of other text, such as a title, may stand above the header row.
const MAX_TITLE_LINES: usize = 8;

/// Whether `c` is dropped from the ends of a line above the header row.
pub(crate) fn is_padding(c: char) -> bool {
    c.is_whitespace() || c == ',' || c == ';'
}

/// Whether `line` is a comment, and not a row that starts with a spreadsheet's error value.
fn is_comment(line: &[u8]) -> bool {
    const ERRORS: [&str; 7] = ["DIV/0!", "N/A", "NAME?", "NULL!", "NUM!", "REF!", "VALUE!"];
    (line.trim_ascii_start().strip_prefix(b"#"))
        .is_some_and(|rest| !ERRORS.iter().any(|e| rest.starts_with(e.as_bytes())))
}

/// Whether `line` opens or closes a block of code in Markdown.
fn is_fence(line: &[u8]) -> bool {
    let line = line.trim_ascii_start();
    line.starts_with(b"```") || line.starts_with(b"~~~")
}

/// Whether `line` is a rule, such as that under the header row of a Markdown table.
fn is_rule(line: &[u8]) -> bool {
    line.iter().all(|byte| b"-=+|: ".contains(byte)) && line.windows(3).any(|w| w == b"---")
}

/// Hands the CSV parser one line at a time, so that a row's errors have its line's number.
struct Feed {
    lines: Lines,
    /// How often the parser has read since the line was chosen.
    reads: u32,
}

impl Read for Feed {
    fn read(&mut self, mut buffer: &mut [u8]) -> io::Result<usize> {
        self.reads += 1;
        // It only reads again if a quotation mark is open. Closing that ends the row.
        let line = if self.reads == 1 {
            self.lines.line()
        } else {
            b"\""
        };
        Ok(buffer.write(line)? + buffer.write(b"\n")?)
    }
}

/// The fields of the current line.
struct Fields {
    csv: csv::Reader<Feed>,
    record: ByteRecord,
}

impl Fields {
    fn new(lines: Lines, delimiter: u8) -> Self {
        let csv = ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .buffer_capacity(MAX_LINE_BYTES + 1)
            .from_reader(Feed { lines, reads: 0 });
        Self {
            csv,
            record: ByteRecord::new(),
        }
    }

    fn lines(&self) -> &Lines {
        &self.csv.get_ref().lines
    }

    /// Splits a line that is not empty. Returns `false` if a quotation mark is left open.
    fn split(&mut self) -> bool {
        self.csv.get_mut().reads = 0;
        self.csv.read_byte_record(&mut self.record).is_ok() && self.csv.get_ref().reads == 1
    }

    #[inline(always)]
    fn get(&self, index: usize) -> &[u8] {
        self.record.get(index).unwrap_or_default().trim_ascii()
    }

    fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.record.iter().map(<[u8]>::trim_ascii)
    }
}

/// The rows of a file, with `N` columns found by name. Other columns are ignored.
pub(crate) struct Columns<const N: usize> {
    fields: Fields,
    names: [&'static str; N],
    /// A column that the file lacks is past the end of every row.
    positions: [usize; N],
    required: usize,
    width: usize,
    delimiter: u8,
    /// Whether the header row was in a Markdown fence. Text outside such fences is no row.
    is_fenced: bool,
}

impl<const N: usize> Columns<N> {
    /// Reads up to the header row, and gives each `# key: value` line above it to `setting`.
    ///
    /// Only the first `required` of `names` need be there. Any other reads as empty if it is not.
    pub(crate) fn open(
        mut lines: Lines,
        names: [&'static str; N],
        required: usize,
        mut setting: impl FnMut(&str, &str) -> Result<(), String>,
    ) -> Result<Self, Error> {
        let expected = format!("expected the header row {}", names[..required].join(","));
        let mut first_title = None;
        let (mut titles, mut is_fenced) = (0, false);
        while titles <= MAX_TITLE_LINES && lines.advance()? {
            if is_fence(lines.line()) {
                (titles, is_fenced) = (0, !is_fenced);
                continue;
            }
            let text = String::from_utf8_lossy(lines.line());
            // A spreadsheet pads every line to the full width, and may quote it.
            let text = text.trim_matches(is_padding);
            let unquoted = text.strip_prefix('"').and_then(|t| t.strip_suffix('"'));
            let text = unquoted
                .unwrap_or(text)
                .trim_start_matches('"')
                .trim_matches(is_padding);
            if let Some(comment) = text.strip_prefix('#') {
                read_comment(comment, &mut setting).map_err(|e| lines.error(e))?;
                continue;
            }
            if text.is_empty() {
                continue;
            }
            let delimiter = text.bytes().find(|b| b",;\t|".contains(b));
            let delimiter = delimiter.unwrap_or(b',');
            let mut fields = Fields::new(lines, delimiter);
            if fields.split() {
                if let Some(positions) =
                    locate(&fields, names, required).map_err(|e| fields.lines().error(e))?
                {
                    let width = fields.record.len();
                    return Ok(Self {
                        fields,
                        names,
                        positions,
                        required,
                        width,
                        delimiter,
                        is_fenced,
                    });
                }
            }
            lines = fields.csv.into_inner().lines;
            first_title.get_or_insert_with(|| lines.error(&expected));
            titles += 1;
        }
        Err(first_title.unwrap_or_else(|| Error::new(lines.name(), format!("empty: {expected}"))))
    }

    /// Moves to the next row, past blank lines and comments. Returns `false` at the end.
    pub(crate) fn advance(&mut self) -> Result<bool, Error> {
        let mut is_outside = false;
        while self.fields.csv.get_mut().lines.advance()? {
            let line = self.fields.lines().line();
            if is_fence(line) {
                is_outside = self.is_fenced && !is_outside;
                continue;
            }
            if is_outside || line.is_empty() || is_comment(line) || is_rule(line) {
                continue;
            }
            if !self.fields.split() {
                return Err(self.error("a quotation mark is not closed"));
            }
            if self.fields.iter().all(<[u8]>::is_empty) {
                continue;
            }
            let count = self.fields.record.len();
            let short = self.positions[..self.required]
                .iter()
                .any(|&position| position >= count);
            if short || (self.width..count).any(|extra| !self.fields.get(extra).is_empty()) {
                return Err(self.error(format!("expected {} fields, found {count}", self.width)));
            }
            return Ok(true);
        }
        Ok(false)
    }

    /// The text of a column, counted in the order given to [`Columns::open`].
    pub(crate) fn text(&self, column: usize) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes(column))
    }

    /// The same for a number that may have a decimal comma, with a point in its place.
    pub(crate) fn decimal(&self, column: usize) -> Result<String, String> {
        let text = self.text(column);
        match text.split_once(',') {
            // Spreadsheets split by semicolons where the comma is taken for decimals.
            Some((_, rest)) if rest.len() == 3 && self.delimiter != b';' => Err(format!(
                "the comma in {} {text:.40?} may mark thousands or decimals: leave it out, or \
                 write a point",
                self.names[column]
            )),
            _ => Ok(text.replacen(',', ".", 1)),
        }
    }

    fn bytes(&self, column: usize) -> &[u8] {
        self.fields.get(self.positions[column])
    }

    #[inline(always)]
    pub(crate) fn optional_number(&self, column: usize, max: u64) -> Result<Option<u64>, Error> {
        match self.bytes(column) {
            [] => Ok(None),
            text => number(self.names[column], text, max)
                .map(Some)
                .map_err(|e| self.error(e)),
        }
    }

    #[inline(always)]
    pub(crate) fn number(&self, column: usize, max: u64) -> Result<u64, Error> {
        number(self.names[column], self.bytes(column), max).map_err(|e| self.error(e))
    }

    pub(crate) fn error(&self, cause: impl std::fmt::Display) -> Error {
        self.fields.lines().error(cause)
    }
}

/// Finds each name in a row. A row with none of them is no header; one with some is a bad one.
fn locate<const N: usize>(
    row: &Fields,
    names: [&str; N],
    required: usize,
) -> Result<Option<[usize; N]>, String> {
    let mut found = [None; N];
    for (position, field) in row.iter().enumerate() {
        let field = String::from_utf8_lossy(field).replace([' ', '-'], "_");
        if let Some(column) = names.iter().position(|n| n.eq_ignore_ascii_case(&field)) {
            if found[column].replace(position).is_some() {
                return Err(format!("the column {} appears twice", names[column]));
            }
        }
    }
    match found[..required].iter().position(Option::is_none) {
        None => Ok(Some(found.map(|position| position.unwrap_or(usize::MAX)))),
        Some(_) if found[..required].iter().all(Option::is_none) => Ok(None),
        Some(missing) => Err(format!("the header has no column {}", names[missing])),
    }
}

fn read_comment(
    comment: &str,
    setting: &mut impl FnMut(&str, &str) -> Result<(), String>,
) -> Result<(), String> {
    let Some((key, value)) = comment.split_once([':', '=']) else {
        return Ok(());
    };
    let (key, value) = (key.trim(), value.trim());
    if key != "format" {
        return setting(key, value);
    }
    match number("the format version", value.as_bytes(), u64::MAX)? {
        0 => Err("there is no format version 0".into()),
        1..=FORMAT => Ok(()),
        newer => Err(format!(
            "format version {newer} is newer than this rmenuctl reads ({FORMAT}): upgrade it"
        )),
    }
}

/// Parses a whole number of at most `max`. Data frames write one as `12.0`, or as `12,0`.
#[inline]
pub(crate) fn number(name: &str, text: &[u8], max: u64) -> Result<u64, String> {
    let plain = text.iter().try_fold(0_u64, |value, byte| {
        let digit = byte.wrapping_sub(b'0');
        (digit < 10).then(|| value.wrapping_mul(10).wrapping_add(digit.into()))
    });
    // Up to 19 digits cannot have wrapped.
    match plain {
        Some(value) if (1..20).contains(&text.len()) && value <= max => Ok(value),
        _ => unusual_number(name, text, max),
    }
}

#[cold]
fn unusual_number(name: &str, text: &[u8], max: u64) -> Result<u64, String> {
    let digits = (text.strip_suffix(b".0").or(text.strip_suffix(b",0"))).unwrap_or(text);
    let valid = !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
    let value = String::from_utf8_lossy(digits).parse::<u64>().ok();
    match value {
        Some(value) if valid && value <= max => Ok(value),
        _ => {
            let shown: String = String::from_utf8_lossy(text).chars().take(40).collect();
            Err(if valid {
                format!("{name} is {shown}, over the limit of {max}")
            } else {
                format!("{name} must be a whole number of 0 or more, in digits, not {shown:?}")
            })
        }
    }
}
