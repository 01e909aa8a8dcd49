// SPDX-License-Identifier: GPL-2.0

//! Every format and packing gives the same periods.

use std::io::{Read, Write};

use flate2::read::GzEncoder;
use liblzma::read::XzEncoder;
use rawzip::ZipArchiveWriter;

use super::files::{self, zstd, Writer, ROWS};
use super::import;
use crate::capture::layout::ByteOrder;

const TEXT: &str = include_str!("../../../../tests/fixtures/tracefs.txt");

pub fn all_of(mut input: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes).unwrap();
    bytes
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    all_of(GzEncoder::new(bytes, flate2::Compression::default()))
}

pub fn xz(bytes: &[u8]) -> Vec<u8> {
    all_of(XzEncoder::new(bytes, 0))
}

pub fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut archive = ZipArchiveWriter::new(&mut bytes);
    for (name, contents) in members {
        let file = archive
            .new_file(*name)
            .compression_method(rawzip::CompressionMethod::DEFLATE);
        let (mut entry, config) = file.start().unwrap();
        let mut writer = config.wrap(flate2::write::DeflateEncoder::new(
            &mut entry,
            Default::default(),
        ));
        writer.write_all(contents).unwrap();
        let (encoder, descriptor) = writer.finish().unwrap();
        encoder.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap();
    bytes
}

#[test]
fn every_binary_format_and_byte_order_gives_the_same_rows() {
    for (index, file) in files::all().iter().enumerate() {
        assert_eq!(import(file).unwrap(), ROWS, "file {index}");
    }
}

#[test]
fn perfs_unfinished_zstd_frame_is_read_across_its_records() {
    let writer = Writer(ByteOrder::Little);
    let samples = writer.perf_samples();
    // A header with no checksum and a window of 1 MiB, then one stored block that is not the last.
    let frame = [
        b"\x28\xb5\x2f\xfd\0\x50",
        &writer.numbers(3, &[(samples.len() as u64) << 3])[..],
        &samples,
    ]
    .concat();
    let (first, second) = frame.split_at(101);
    let second = [&writer.numbers(8, &[second.len() as u64]), second, &[0; 3]].concat();
    let file = [
        writer.perf_start(1),
        writer.perf_record(81, first),
        writer.perf_record(83, &second),
    ];
    assert_eq!(import(&file.concat()).unwrap(), ROWS);
}

#[test]
fn packing_changes_nothing() {
    let writer = Writer(ByteOrder::Little);
    for plain in [
        TEXT.into(),
        writer.trace_dat_6(),
        writer.perf_data(),
        files::perfetto(true),
    ] {
        let (first, second) = plain.split_at(99);
        let skippable = b"\x50\x2a\x4d\x18\x02\0\0\0ab".to_vec();
        for packed in [
            [gzip(first), gzip(second)].concat(),
            [xz(first), xz(second)].concat(),
            [skippable, zstd(first), zstd(second)].concat(),
            zip(&[("trace", &plain)]),
            zip(&[
                ("README", b"Hello"),
                ("t/trace.xz", &xz(&plain)),
                ("__MACOSX/t/._trace.xz", &plain),
            ]),
        ] {
            assert_eq!(import(&packed).unwrap(), import(&plain).unwrap());
        }
    }
}

#[test]
fn a_systrace_page_reads_like_its_text() {
    let decoy = "<idle>-0 [000] d..1 1.000000: cpu_idle: state=1 cpu_id=0 ";
    let viewer = format!(
        "<!DOCTYPE html><html><script>{}\nparse('cpu_idle: state=(.) cpu_id=(.)');\n</script>\n",
        decoy.repeat(9000)
    );
    let old = TEXT.replace('\n', "\\n\\\n");
    for page in [
        format!("{viewer}<script class=\"trace-data\" type=\"application/text\">\n{TEXT}  </script>\n{viewer}"),
        format!("{viewer}<script class=\"trace-data\">\n{}</script></html>", TEXT.trim_end()),
        format!("{viewer}<script>\nvar linuxPerfData = \"\\\n{old}\";\n</script>"),
    ] {
        assert_eq!(import(page.as_bytes()).unwrap(), import(TEXT.as_bytes()).unwrap());
    }
    let damaged = format!("{viewer}{TEXT}{}\n", decoy.replace("=1", "=x"));
    assert!(import(damaged.as_bytes())
        .unwrap_err()
        .contains("cpu_idle needs state="));
}

#[test]
fn text_after_a_consoles_noise_is_still_text() {
    for noise in ["\0\0\x01\n", "\n\x02\0\0\0\n"] {
        assert_eq!(
            import(format!("{noise}{TEXT}").as_bytes()),
            import(TEXT.as_bytes())
        );
    }
}
