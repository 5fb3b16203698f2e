"""A core's peak arithmetic: independent chains of fused multiply-adds, all in registers."""

import ctypes

import llvmlite.binding as llvm

from benchmarks.speed.harness import median_seconds

_CHAINS, _ROUNDS = 12, 1_000_000


def peak_flops(bits):
    """Floating-point operations a second, for floats of 32 or 64 bits in the widest vectors."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features()
    lanes = (512 if features.get("avx512f") else 256 if features.get("avx") else 128) // bits
    machine = llvm.Target.from_default_triple().create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=features.flatten(), jit=True
    )
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(_source(bits, lanes)), machine)
    engine.finalize_object()
    spin = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(engine.get_function_address("spin"))
    zeros = ctypes.create_string_buffer(64)
    [seconds] = median_seconds(lambda: spin(zeros))
    return 2 * lanes * _CHAINS * _ROUNDS / seconds


def _source(bits, lanes):
    vector = f"<{lanes} x {'float' if bits == 32 else 'double'}>"
    fma = f"{vector} @llvm.fmuladd.v{lanes}f{bits}"

    def each(line):
        return "\n".join(line.format(i=i) for i in range(_CHAINS))

    return f"""
declare {fma}({vector}, {vector}, {vector})
define void @spin(ptr %memory) {{
entry:
  %x = load {vector}, ptr %memory, align 1
  {each(f"%start{{i}} = load volatile {vector}, ptr %memory, align 1")}
  br label %loop
loop:
  %round = phi i64 [0, %entry], [%next, %loop]
  {each(f"%old{{i}} = phi {vector} [%start{{i}}, %entry], [%new{{i}}, %loop]")}
  {each(f"%new{{i}} = call {fma}({vector} %x, {vector} %x, {vector} %old{{i}})")}
  %next = add i64 %round, 1
  %more = icmp ult i64 %next, {_ROUNDS}
  br i1 %more, label %loop, label %done
done:
  {each(f"store volatile {vector} %new{{i}}, ptr %memory, align 1")}
  ret void
}}"""
