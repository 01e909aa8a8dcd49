// SPDX-License-Identifier: GPL-2.0

//! Files that are cut short, damaged, made to do harm, or of another format.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::files::{self, message, zlib, zstd, Writer, ROWS};
use super::import;
use super::reading::{gzip, xz, zip};
use crate::capture::layout::ByteOrder;

const WRITER: Writer = Writer(ByteOrder::Little);

const REAL: [&[u8]; 3] = [
    include_bytes!("../../../../tests/fixtures/trace-v6.dat.xz"),
    include_bytes!("../../../../tests/fixtures/perf.data.xz"),
    include_bytes!("../../../../tests/fixtures/perf-z.data.xz"),
];

fn real() -> [Vec<u8>; 3] {
    REAL.map(|packed| liblzma::decode_all(packed).unwrap())
}

#[track_caller]
fn assert_refused(file: &[u8], cause: &str) {
    let message = import(file).unwrap_err();
    assert!(
        message.starts_with("in: ") && message.contains(cause),
        "{message}"
    );
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    let dat = WRITER.trace_dat_6();
    let packed = [
        gzip(&dat),
        xz(&dat),
        zstd(&dat),
        zip(&[("trace.dat", &dat)]),
    ];
    for file in [dat.clone(), WRITER.trace_dat_7(true, true)]
        .iter()
        .chain(&packed)
    {
        (10..file.len())
            .step_by(3)
            .for_each(|length| assert_refused(&file[..length], "cut short"));
    }
    // These are streams, which may end after any record.
    for file in [WRITER.perf_data(), files::perfetto(true)] {
        (1..40).for_each(|missing| assert_refused(&file[..file.len() - missing], "cut short"));
    }
    for file in real() {
        (1..8).for_each(|eighths| assert_refused(&file[..file.len() * eighths / 10], "cut short"));
    }
}

#[test]
fn another_format_is_named() {
    let tar = [&[b'a'; 257][..], b"ustar\0"].concat();
    let lttng = zip(&[
        ("kernel/channel0_0", b"\xc1\x1f\xfc\xc1"),
        ("kernel/metadata", b"/* CTF 1.8 */"),
    ]);
    for (file, name) in [
        (&b"\xc1\x1f\xfc\xc1 stream"[..], "LTTng"),
        (&gzip(b"\x57\x1d\xd1\x75 metadata"), "LTTng"),
        (&lttng, "LTTng"),
        (b"BZh91AY&SY", "bzip2"),
        (&tar, "a tar archive"),
        (
            b"\x7fELF\x02\x01\x01\0",
            "a binary file of some other format",
        ),
        (
            &WRITER
                .trace_dat_6()
                .iter()
                .map(|&b| if b == b'6' { b'8' } else { b })
                .collect::<Vec<_>>(),
            "only 6 and 7",
        ),
    ] {
        assert_refused(file, name);
    }
}

#[test]
fn a_file_that_would_mislead_is_refused() {
    assert_refused(
        &WRITER.trace_dat_7(false, false),
        "its clock, x86-tsc, does not count time",
    );
    assert_refused(
        &[WRITER.perf_start(100), WRITER.perf_samples()].concat(),
        "only some of the cpu_idle events",
    );
    let dat = WRITER.trace_dat_6();
    assert_refused(
        &zip(&[("a", &dat), ("b", &dat)]),
        "holds 2 traces among 2 files",
    );
    let mut flipped = zstd(&dat);
    *flipped.last_mut().unwrap() ^= 1;
    assert_refused(&flipped, "doesn't match checksum");
}

#[test]
fn a_small_file_cannot_cause_much_work() {
    let mut looped = WRITER.trace_dat_7(false, true);
    let (first, end) = (looped[24..32].to_vec(), looped.len());
    looped[end - 8..].copy_from_slice(&first);
    assert_refused(&looped, "its options form a loop");

    // Each block of 4 bytes stands for 128 KiB of zeros.
    let bomb = [
        &b"\x28\xb5\x2f\xfd\0\x50"[..],
        &b"\x02\0\x10\0".repeat(10_000),
    ]
    .concat();
    assert_refused(
        &[zstd(&WRITER.trace_dat_6()), bomb].concat(),
        "unpacks to over 500 times its size",
    );
    assert_refused(
        &gzip(&gzip(&gzip(&gzip(b"deep")))),
        "packed more than 3 times",
    );
    let nested = |inner: &[u8]| message(1, &message(50, &zlib(inner)));
    assert_refused(
        &nested(&nested(&files::perfetto(true))),
        "hold compressed packets",
    );
    assert_refused(b"\n\xff\xff\xff\xff\xff\x01", "over the limit");
}

/// `import` also checks that whatever is accepted gives a trace that reads back.
#[test]
fn damage_gives_a_trace_or_one_line_and_never_a_panic() {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(3000, |text| text.parse().unwrap());
    let mut random = SmallRng::seed_from_u64(13);
    let (made, real) = (files::all(), real());
    let extremes = [
        0,
        1,
        7,
        0x7fff_ffff,
        0xffff_ffff,
        1 << 40,
        1 << 61,
        1 << 63,
        u64::MAX - 7,
        u64::MAX,
    ];
    let (mut refused, mut changed) = (0, 0);
    for round in 0..rounds {
        let mut file = if round % 20 == 0 { &real[..] } else { &made }
            .choose(&mut random)
            .unwrap()
            .clone();
        for _ in 0..random.random_range(1..4) {
            // The lengths and offsets are mostly near a file's start.
            let end = random.random_range(9..2 * file.len()).min(file.len());
            let at = random.random_range(0..end - 8);
            let width = *[1, 2, 4, 8].choose(&mut random).unwrap();
            let value = if random.random() {
                random.random()
            } else {
                *extremes.choose(&mut random).unwrap()
            };
            file[at..at + width].copy_from_slice(&WRITER.numbers(width, &[value]));
        }
        match import(&file) {
            Ok(rows) => changed += usize::from(rows != ROWS && round % 20 != 0),
            Err(message) => {
                assert!(
                    message.starts_with("in: ") && !message.contains('\n'),
                    "round {round}: {message}"
                );
                refused += 1;
            }
        }
    }
    assert!(
        refused > rounds / 10 && changed > rounds / 50,
        "{refused} refused, {changed} changed"
    );
}
