// SPDX-License-Identifier: GPL-2.0

//! Perfetto's traces: a protobuf message that is only a list of packets, read one at a time.
//!
//! Of their events, only `cpu_idle` and context switches are read. The two are merged by time: a bundle
//! may keep its switches apart, and some phones write each kind to bundles of its own.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::{anyhow, ensure, Context, Result};
use micropb::{DecodeError, PbDecoder, StdReader, WIRE_TYPE_LEN, WIRE_TYPE_VARINT};

use super::fields::CUT_SHORT;
use super::findings::Findings;
use super::magic::PERFETTO_PACKET;
use super::records::Records;
use super::unpack::{Allowance, Codec};
use crate::capture::event::{Event, Kind};

/// Those with ftrace events have some tens of KiB.
const MAX_PACKET_BYTES: u64 = 64 << 20;

/// Field numbers, in `TracePacket`,
const FTRACE_EVENTS: u32 = 1;
const SYSTEM_INFO: u32 = 45;
const COMPRESSED_PACKETS: u32 = 50;
const ZSTD_COMPRESSED_PACKETS: u32 = 133;
/// in `SystemInfo`, and in its `Utsname`,
const UTSNAME: u32 = 1;
const RELEASE: u32 = 3;
/// in `FtraceEventBundle`,
const CPU: u32 = 1;
const EVENT: u32 = 2;
const LOST_EVENTS: u32 = 3;
const COMPACT_SCHED: u32 = 4;
/// in its `CompactSched`,
const SWITCH_TIMESTAMPS: u32 = 1;
/// in `FtraceEvent`,
const TIMESTAMP: u32 = 1;
const SCHED_SWITCH: u32 = 4;
const CPU_IDLE: u32 = 13;
/// and in `CpuIdleFtraceEvent`.
const STATE: u32 = 1;

/// What is kept of a context switch. That of `cpu_idle` is the four bytes of its state.
const SWITCH_RECORD: &[u8] = &[0];

enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

use Value::{Bytes, Number};

fn damaged<E>(_: DecodeError<E>) -> anyhow::Error {
    anyhow!("{CUT_SHORT}: a packet is no valid protobuf message")
}

/// Gives `each` the fields of `message`, less those of fixed width.
fn fields<'a>(
    message: &'a [u8],
    mut each: impl FnMut((u32, Value<'a>)) -> Result<()>,
) -> Result<()> {
    let mut input = PbDecoder::new(message);
    while !input.as_reader().is_empty() {
        let tag = input.decode_tag().map_err(damaged)?;
        // No field has this number, but zeros would pass for such fields.
        ensure!(tag.field_num() != 0, "{CUT_SHORT}: a packet is zeroed");
        match tag.wire_type() {
            WIRE_TYPE_VARINT => each((
                tag.field_num(),
                Number(input.decode_varint64().map_err(damaged)?),
            ))?,
            WIRE_TYPE_LEN => {
                let length = input.decode_varint64().map_err(damaged)? as usize;
                let rest: &[u8] = input.as_reader();
                input.skip_bytes(length).map_err(damaged)?;
                each((tag.field_num(), Bytes(&rest[..length])))?;
            }
            other => input.skip_wire_value(other).map_err(damaged)?,
        }
    }
    Ok(())
}

/// Fields that hold numbers. One that is left out is 0.
fn numbers<const N: usize>(message: &[u8], wanted: [u32; N]) -> Result<[u64; N]> {
    let mut found = [0; N];
    fields(message, |(field, value)| {
        if let (Some(index), Number(number)) = (wanted.iter().position(|&w| w == field), value) {
            found[index] = number;
        }
        Ok(())
    })?;
    Ok(found)
}

/// A field that holds a message or a string. One that is left out is empty.
fn bytes(message: &[u8], wanted: u32) -> Result<&[u8]> {
    let mut found = &[][..];
    fields(message, |field| {
        match field {
            (field, Bytes(bytes)) if field == wanted => found = bytes,
            _ => {}
        }
        Ok(())
    })?;
    Ok(found)
}

pub fn read(
    input: impl Read,
    allowance: &Allowance,
    each: impl FnMut(Event) -> io::Result<()>,
) -> Result<Findings> {
    let (mut records, mut release) = (Records::new()?, None);
    read_packets(
        &mut BufReader::new(input),
        Some(allowance),
        &mut records,
        &mut release,
    )?;
    let decode = |record: &[u8]| {
        record
            .try_into()
            .map(u32::from_ne_bytes)
            .map_or(Kind::Switch, Kind::idle)
    };
    records.replay(|record| Some(decode(record)), each)?;
    Ok(records.findings(release))
}

/// Packets that were compressed have no `allowance`, since they may not hold more of their kind.
fn read_packets(
    input: &mut dyn BufRead,
    allowance: Option<&Allowance>,
    records: &mut Records,
    release: &mut Option<String>,
) -> Result<()> {
    let mut packet = Vec::new();
    while let Some(&key) = input.fill_buf()?.first() {
        ensure!(key == PERFETTO_PACKET, "{CUT_SHORT}: expected a packet");
        input.consume(1);
        let length = match PbDecoder::new(StdReader(&mut *input)).decode_varint64() {
            Err(DecodeError::Reader(error)) => return Err(error.into()),
            length => length.ok().context(CUT_SHORT)?,
        };
        ensure!(
            length <= MAX_PACKET_BYTES,
            "a packet has {length} bytes, over the limit of {MAX_PACKET_BYTES}"
        );
        packet.clear();
        ensure!(
            input.take(length).read_to_end(&mut packet)? as u64 == length,
            CUT_SHORT
        );
        fields(&packet, |field| {
            let (codec, packed) = match field {
                (FTRACE_EVENTS, Bytes(bundle)) => return read_bundle(bundle, records),
                (SYSTEM_INFO, Bytes(info)) if release.is_none() => {
                    let text = bytes(bytes(info, UTSNAME)?, RELEASE)?;
                    *release = (!text.is_empty()).then(|| String::from_utf8_lossy(text).into());
                    return Ok(());
                }
                (COMPRESSED_PACKETS, Bytes(packed)) => (Codec::Zlib, packed),
                (ZSTD_COMPRESSED_PACKETS, Bytes(packed)) => (Codec::Zstd, packed),
                _ => return Ok(()),
            };
            let allowance = allowance.context("compressed packets hold compressed packets")?;
            read_packets(
                &mut BufReader::new(allowance.unpack(codec, packed)),
                None,
                records,
                release,
            )
        })?;
    }
    Ok(())
}

fn read_bundle(bundle: &[u8], records: &mut Records) -> Result<()> {
    let [cpu, lost_events] = numbers(bundle, [CPU, LOST_EVENTS])?;
    if lost_events != 0 {
        records.add_gap(cpu)?;
    }
    fields(bundle, |field| match field {
        (EVENT, Bytes(event)) => read_event(cpu, event, records),
        (COMPACT_SCHED, Bytes(compact)) => fields(compact, |field| match field {
            (SWITCH_TIMESTAMPS, Bytes(deltas)) => add_switches(cpu, deltas, records),
            _ => Ok(()),
        }),
        _ => Ok(()),
    })
}

fn read_event(cpu: u64, event: &[u8], records: &mut Records) -> Result<()> {
    let (mut time_ns, mut is_switch, mut idle) = (0, false, None);
    fields(event, |field| {
        match field {
            (TIMESTAMP, Number(ns)) => time_ns = ns,
            (SCHED_SWITCH, Bytes(_)) => is_switch = true,
            (CPU_IDLE, Bytes(bytes)) => idle = Some(bytes),
            _ => {}
        }
        Ok(())
    })?;
    if let Some(idle) = idle {
        let [state] = numbers(idle, [STATE])?;
        records.add(cpu, time_ns, &(state as u32).to_ne_bytes())?;
    }
    if is_switch {
        records.add_beside(cpu, time_ns, SWITCH_RECORD)?;
    }
    Ok(())
}

/// Each of `deltas` counts from the one before.
fn add_switches(cpu: u64, deltas: &[u8], records: &mut Records) -> Result<()> {
    let (mut deltas, mut time_ns) = (PbDecoder::new(deltas), 0_u64);
    while !deltas.as_reader().is_empty() {
        time_ns = time_ns.saturating_add(deltas.decode_varint64().map_err(damaged)?);
        records.add_beside(cpu, time_ns, SWITCH_RECORD)?;
    }
    Ok(())
}
