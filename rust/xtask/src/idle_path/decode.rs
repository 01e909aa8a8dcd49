// SPDX-License-Identifier: GPL-2.0

//! The functions of an x86 object file, where their calls and jumps lead, and their frames.

use std::collections::BTreeMap;

use anyhow::{bail, ensure, Context, Result};
use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};
use object::{Relocation, RelocationTarget, SectionIndex, SymbolKind};

/// The file is not linked yet, so each section has addresses of its own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    section: usize,
    offset: u64,
}

impl Place {
    fn at(self, offset: u64) -> Self {
        Self { offset, ..self }
    }
}

pub enum Target {
    Module(Place),
    /// A symbol that the file does not define.
    Kernel(String),
    Pointer,
}

pub struct Function {
    pub name: String,
    pub start: Place,
    end: Place,
    pub branches: Vec<Target>,
    /// The most that it takes from the stack pointer at once.
    pub frame_bytes: u64,
}

impl Function {
    pub fn holds(&self, place: Place) -> bool {
        (self.start..self.end).contains(&place)
    }
}

struct File<'a> {
    elf: ElfFile64<'a, LittleEndian>,
    relocations: BTreeMap<Place, Relocation>,
}

impl<'a> File<'a> {
    fn parse(contents: &'a [u8]) -> Result<Self> {
        let elf = ElfFile64::parse(contents)?;
        let is_x86 = elf.architecture() == object::Architecture::X86_64;
        ensure!(is_x86, "it is not built for x86_64");
        let mut relocations = BTreeMap::new();
        for each in elf.sections() {
            let section = each.index().0;
            for (offset, relocation) in each.relocations() {
                relocations.insert(Place { section, offset }, relocation);
            }
        }
        Ok(Self { elf, relocations })
    }

    /// What the relocation names, `bias` bytes on.
    fn resolve(&self, relocation: &Relocation, bias: u64) -> Result<Target> {
        let RelocationTarget::Symbol(index) = relocation.target() else {
            bail!("a relocation has no symbol");
        };
        let symbol = self.elf.symbol_by_index(index)?;
        Ok(match symbol.section_index() {
            Some(SectionIndex(section)) => Target::Module(Place {
                section,
                offset: (symbol.address() + bias).wrapping_add_signed(relocation.addend()),
            }),
            None => Target::Kernel(demangled(symbol.name()?)),
        })
    }

    /// The place in this file whose address the relocation stores.
    fn pointee(&self, relocation: &Relocation) -> Option<Place> {
        match self.resolve(relocation, 0) {
            Ok(Target::Module(place)) => Some(place),
            _ => None,
        }
    }

    /// Where an instruction of `function` can take the CPU, other than to the next one.
    fn target(&self, function: &Function, instruction: &Instruction) -> Result<Option<Target>> {
        let start = function.start.at(instruction.ip());
        let next = function.start.at(instruction.next_ip());
        let relocation = self.relocations.range(start..next).next();

        if instruction.op0_kind() == OpKind::NearBranch64 {
            return Ok(Some(match relocation {
                // The linker counts from the operand, and the CPU from the next instruction.
                Some((at, relocation)) => self.resolve(relocation, next.offset - at.offset)?,
                None => Target::Module(start.at(instruction.near_branch64())),
            }));
        }
        if !matches!(instruction.mnemonic(), Mnemonic::Call | Mnemonic::Jmp) {
            return Ok(None);
        }
        // A `match` jumps through a table of addresses in its own function.
        let table = relocation.and_then(|(_, relocation)| self.pointee(relocation));
        let first_case = table.and_then(|table| self.pointee(self.relocations.get(&table)?));
        let is_match = first_case.is_some_and(|place| function.holds(place));
        Ok((!is_match).then_some(Target::Pointer))
    }

    fn decode(&self, function: &mut Function) -> Result<()> {
        let Place { section, offset } = function.start;
        let section = self.elf.section_by_index(SectionIndex(section))?;
        let code = section.data_range(offset, function.end.offset - offset)?;
        let code = code.context("it is not within its section")?;

        for instruction in Decoder::with_ip(64, code, offset, DecoderOptions::NONE) {
            let at = instruction.ip();
            ensure!(!instruction.is_invalid(), "no instruction at {at:#x}");
            let target = self.target(function, &instruction)?;
            function.branches.extend(target);
            if (instruction.mnemonic(), instruction.op0_register())
                == (Mnemonic::Sub, Register::RSP)
            {
                let bytes = instruction.try_immediate(1).unwrap_or(u64::MAX);
                function.frame_bytes = function.frame_bytes.max(bytes);
            }
        }
        Ok(())
    }
}

fn demangled(name: &str) -> String {
    format!("{:#}", rustc_demangle::demangle(name))
}

pub fn functions(contents: &[u8]) -> Result<Vec<Function>> {
    let file = File::parse(contents)?;
    let mut functions = Vec::new();
    for symbol in file.elf.symbols().filter(|s| s.kind() == SymbolKind::Text) {
        let Some(SectionIndex(section)) = symbol.section_index() else {
            continue;
        };
        let offset = symbol.address();
        let start = Place { section, offset };
        let mut function = Function {
            name: demangled(symbol.name()?),
            start,
            end: start.at(offset + symbol.size()),
            branches: Vec::new(),
            frame_bytes: 0,
        };
        file.decode(&mut function).context(function.name.clone())?;
        functions.push(function);
    }
    Ok(functions)
}
