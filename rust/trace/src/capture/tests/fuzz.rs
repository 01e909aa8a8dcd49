// SPDX-License-Identifier: GPL-2.0

//! A seeded mutation fuzzer for every parser. Nothing may panic, and what is written must read back.
//!
//! `RMENU_FUZZ_RUNS` sets the number of inputs for each, and `RMENU_FUZZ_SEED` the first seed.

use std::env;
use std::panic;

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::{lines, pages, power10, read_back, recording_joiner};
use crate::capture::joiner::Joiner;
use crate::capture::text;
use crate::format::{Header, Reader, Table};
use crate::open::Periods;

/// Small, so that most mutations hit an entry.
const PAGE_BYTES: usize = 288;

const NUMBERS: [u64; 12] = [
    0,
    1,
    8191,
    8192,
    1 << 31,
    u32::MAX as u64,
    2_305_843_009,
    3_600_000_000_001,
    1 << 59,
    1 << 61,
    i64::MAX as u64,
    u64::MAX,
];

const TOKENS: [&str; 16] = [
    "\n", "\r", ",", ";", "\"", "#", ":", "=", " ", "-", ".", "[", "]", "é", "\u{feff}", "\0",
];

fn mutate(rng: &mut SmallRng, bytes: &mut Vec<u8>) {
    let at = rng.random_range(0..=bytes.len());
    let span = at..bytes.len().min(at + rng.random_range(0..40));
    let number = NUMBERS
        .choose(rng)
        .unwrap()
        .wrapping_sub(rng.random_range(0..2));
    let run = |matches: fn(&u8) -> bool| {
        let start = bytes[..at].iter().rposition(|b| !matches(b));
        start.map_or(0, |i| i + 1)..at + bytes[at..].iter().take_while(|b| matches(b)).count()
    };
    let overwrite = |new: Vec<u8>| (at..bytes.len().min(at + new.len()), new);
    let (range, new) = match rng.random_range(0..8) {
        0 => overwrite(vec![rng.random()]),
        1 => overwrite(number.to_ne_bytes().into()),
        2 => (span, Vec::new()),
        3 => (at..at, TOKENS.choose(rng).unwrap().as_bytes().into()),
        4 => {
            let to = rng.random_range(0..=bytes.len());
            (
                to..to,
                [b"\n", &bytes[run(|&b| b != b'\n')], b"\n"].concat(),
            )
        }
        5 => (run(|&b| b != b'\n'), Vec::new()),
        _ => (run(u8::is_ascii_digit), number.to_string().into()),
    };
    bytes.splice(range, new);
}

/// Gives `parse` mutations of `samples`. It returns whether it accepted one.
fn fuzz(samples: &[&[u8]], parse: fn(&[u8]) -> Option<()>) {
    let setting = |name, default: u64| env::var(name).map_or(default, |v| v.parse().unwrap());
    let (first, runs) = (
        setting("RMENU_FUZZ_SEED", 0),
        setting("RMENU_FUZZ_RUNS", 500),
    );
    let mut accepted = 0;
    for seed in first..first + runs {
        let mut rng = SmallRng::seed_from_u64(seed);
        let mut bytes = samples.choose(&mut rng).unwrap().to_vec();
        for _ in 0..1 << rng.random_range(0..5) {
            mutate(&mut rng, &mut bytes);
        }
        match panic::catch_unwind(|| parse(&bytes)) {
            Ok(result) => accepted += u64::from(result.is_some()),
            Err(_) => panic!("seed {seed} panics: \"{}\"", bytes.escape_ascii()),
        }
    }
    assert!(
        accepted >= runs / 50,
        "only {accepted} inputs got past the first checks"
    );
}

fn assert_header_reads_back(header: &Header) {
    let text = header.to_string();
    let again = Reader::new(lines(text.as_bytes()).unwrap()).unwrap();
    assert_eq!(again.header().to_string(), text);
}

#[test]
fn traces() {
    let sample = include_bytes!("../../../tests/fixtures/joined.csv");
    let no_table = b"cpu,start_ns,idle_ns,next_timer_ns,wakes_task,held_ns,entered_state,undated
0,0,120000,900000,0,120000,0,2
0,122000,5000,778000,0,5000,1,2
0,130000,500000,770000,1,9,1,1
";
    fuzz(&[sample, no_table], |bytes| {
        let reader = Reader::new(lines(bytes)?).ok()?;
        assert_header_reads_back(reader.header());
        Periods::new(reader, power10().tables().as_ref())
            .try_for_each(|period| period.ok().map(drop))
    });
}

#[test]
fn tables() {
    let sample = include_bytes!("../../../../../samples/tables/power9.csv");
    fuzz(&[sample], |bytes| {
        let table = Table::read(lines(bytes)?).ok()?;
        assert_header_reads_back(&Header::new(Some(table), None));
        Some(())
    });
}

#[test]
fn text_traces() {
    let samples: [&[u8]; 3] = [
        include_bytes!("../../../tests/fixtures/tracefs.txt"),
        include_bytes!("../../../tests/fixtures/trace-cmd.txt"),
        include_bytes!("../../../tests/fixtures/perf-script.txt"),
    ];
    fuzz(&samples, |bytes| {
        let mut joiner = Joiner::importing(power10()).unwrap();
        let mut reader = text::Reader::new(lines(bytes)?);
        while let Some(event) = reader.read().ok()? {
            joiner.push(event).unwrap();
        }
        read_back(joiner);
        Some(())
    });
}

fn join_pages(header: &str, format: impl Fn(usize) -> String, pages: &[u8]) -> Option<()> {
    let events = pages::decode(header, format, &[pages]).ok()?;
    let mut joiner = recording_joiner();
    (events.into_iter()).for_each(|event| joiner.push(event).unwrap());
    read_back(joiner);
    Some(())
}

#[test]
fn ring_buffer_pages() {
    fuzz(&[&pages::varied_page(PAGE_BYTES).repeat(2)], |bytes| {
        join_pages(&pages::header_page(PAGE_BYTES), pages::format, bytes)
    });
}

#[test]
fn page_headers() {
    fuzz(&[pages::header_page(PAGE_BYTES).as_bytes()], |bytes| {
        let header = String::from_utf8_lossy(bytes);
        join_pages(&header, pages::format, &pages::varied_page(PAGE_BYTES))
    });
}

#[test]
fn event_formats() {
    fuzz(&[pages::format(0).as_bytes()], |bytes| {
        let format = |id| format!("ID: {id}\n{}", String::from_utf8_lossy(bytes));
        join_pages(
            &pages::header_page(PAGE_BYTES),
            format,
            &pages::varied_page(PAGE_BYTES),
        )
    });
}
