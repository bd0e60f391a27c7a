"""The sandbox on machines unlike the developer's. What cannot work is refused before any call."""

import os
import shlex
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from kibitz.engine import run
from kibitz.engine.errors import BadInput
from kibitz.engine.services.sandbox import bubblewrap, gpus, process_handles
from kibitz.engine.workspace_options import WorkspaceOptions
from support.cli import COMMAND
from support.programs import need
from support.studies import write_toml
from support.workshop import answers, workshop

# Stands for the driver: it makes its device on first use, which it cannot do inside a box.
DRIVER = r"""
#include <fcntl.h>
#include <sys/stat.h>
int cuInit(unsigned flags) { umask(0); return open(DEVICE, O_RDWR | O_CREAT, 0666) < 0 ? 999 : 0; }
int cuDeviceGet(int *device, int ordinal) { return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return 0; }
int cuCtxSetCurrent(void *context) { return 0; }
int cuMemAlloc_v2(unsigned long long *memory, unsigned long bytes) { return 0; }
"""

KERNEL = r'''
from ctypes import CDLL, byref, c_int, c_size_t, c_uint64, c_void_p, addressof

PTX = b""".version 6.3
.target sm_50
.address_size 64
.visible .entry answer(.param .u64 out) {
    .reg .u64 %a;
    ld.param.u64 %a, [out];
    st.u32 [%a], 42;
    ret;
}"""
cuda, device, found, memory = CDLL("libcuda.so.1"), c_int(), c_int(), c_uint64()
context, module, kernel = c_void_p(), c_void_p(), c_void_p()
arguments = (c_void_p * 1)(addressof(memory))
assert not cuda.cuInit(0)
assert not cuda.cuDeviceGet(byref(device), 0)
assert not cuda.cuDevicePrimaryCtxRetain(byref(context), device)
assert not cuda.cuCtxSetCurrent(context)
assert not cuda.cuMemAlloc_v2(byref(memory), c_size_t(2**26))
assert not cuda.cuModuleLoadData(byref(module), PTX)
assert not cuda.cuModuleGetFunction(byref(kernel), module, b"answer")
assert not cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, arguments, None)
assert not cuda.cuMemcpyDtoH_v2(byref(found), memory, c_size_t(4))
print(found.value)
'''


@pytest.fixture(autouse=True)
def fresh_machine():
    need("bwrap", "install bubblewrap")
    yield
    gpus._cuda_library.cache_clear()


@pytest.fixture
def dev(tmp_path, monkeypatch):
    """A folder in place of /dev, and a driver in place of any real one."""
    (libraries := tmp_path / "libraries").mkdir()
    dev = Path(tempfile.mkdtemp(dir="/var/tmp"))  # A box has a /tmp of its own.
    dev.chmod(0o755)
    build = [need("cc", "install gcc"), "-shared", "-fPIC", f'-DDEVICE="{dev}/nvidia-uvm"']
    build += ["-x", "c", "-", "-o", libraries / "libcuda.so.1"]
    subprocess.run(build, input=DRIVER.encode(), check=True)
    monkeypatch.setattr(gpus, "_DEV", dev)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(libraries))
    yield dev
    shutil.rmtree(dev)


def output_of(command, tmp_path, **options):
    (tmp_path / "runs").mkdir()
    [[ran]] = answers(run(workshop([["run", command]], **options), tmp_path / "runs/run.db"))
    return ran["output"]


def python(program):
    return shlex.join(["python3", "-c", program])


def test_commands_run_under_a_python_that_has_no_pidfd(tmp_path, monkeypatch):
    monkeypatch.delattr("os.pidfd_open", raising=False)
    monkeypatch.delattr("signal.pidfd_send_signal", raising=False)

    assert output_of("sleep 30 &>/dev/null & echo done", tmp_path) == "done\n"


@pytest.mark.parametrize("call", ["_PIDFD_OPEN", "_PIDFD_SEND_SIGNAL"])
def test_a_kernel_that_cannot_stop_a_command_is_refused_at_the_start(call, tmp_path, monkeypatch):
    monkeypatch.setattr(process_handles, call, 100_000)  # No kernel has this call.

    with pytest.raises(BadInput, match=r"refuses a pidfd.*Linux 5\.14"):
        run(workshop([["run", "true"]]), tmp_path / "run.db")

    assert not (tmp_path / "run.db").exists()


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="needs root, to mount a disk")
def test_a_temporary_folder_in_which_no_program_runs_is_refused_at_the_start(tmp_path):
    write_toml(tmp_path / "study.toml", workshop([["run", "true"]]))
    script = 'mkdir tmp && mount -t tmpfs -o noexec disk tmp && TMPDIR=$PWD/tmp exec "$@"'
    command = ["unshare", "--mount", "sh", "-c", script, "sh", sys.executable, COMMAND]

    done = subprocess.run([*command, "run", "study.toml"], cwd=tmp_path, capture_output=True)

    assert done.returncode == 2 and b"noexec" in done.stderr
    assert not (tmp_path / "study.db").exists()


@pytest.mark.parametrize("restricted", ["0", "1"])
def test_apparmor_is_named_where_it_restricts_namespaces(restricted, tmp_path, monkeypatch):
    (setting := tmp_path / "setting").write_text(f"{restricted}\n")
    monkeypatch.setattr(bubblewrap, "_APPARMOR", setting)
    monkeypatch.setattr(shutil, "which", lambda _: "/bin/false")

    with pytest.raises(BadInput, match="cannot start") as refusal:
        WorkspaceOptions().check_ready(tmp_path)

    assert ("apparmor_parser -r" in str(refusal.value)) == (restricted == "1")


@pytest.mark.skipif(
    not (Path("/dev/nvidiactl").exists() or Path("/dev/dxg").exists()), reason="needs an NVIDIA GPU"
)
def test_a_cuda_kernel_runs_under_the_default_limits(tmp_path):
    assert output_of(python(KERNEL), tmp_path, gpu=True) == "42\n"


def test_the_default_limits_allow_what_cuda_asks_of_the_kernel(tmp_path):
    program = """
import mmap, os, threading
reserved = mmap.mmap(-1, 2**40, flags=mmap.MAP_PRIVATE, prot=0)
managed = [mmap.mmap(-1, 2**30, flags=mmap.MAP_SHARED) for _ in range(16)]
together = threading.Barrier(65)
for _ in range(64):
    threading.Thread(target=together.wait).start()
together.wait()
os.write(os.open(f"/proc/self/task/{os.getpid()}/comm", os.O_WRONLY), b"cuda")
open("/dev/shm/cuda", "w").close()
print("allowed")
"""

    assert output_of(python(program), tmp_path) == "allowed\n"


def test_the_driver_is_woken_outside_and_its_library_is_found_inside(dev, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    start = python("import ctypes; print(ctypes.CDLL('libcuda.so.1').cuInit(0))")
    command = f"{start}; echo $CUDA_VISIBLE_DEVICES $CUDA_DEVICE_ORDER; ls -d /sys/module"

    output = output_of(command, tmp_path, gpu=True)

    assert output.split() == ["0", "1", "PCI_BUS_ID", "/sys/module"]


def test_a_gpu_that_works_only_outside_the_box_is_refused(dev, tmp_path, monkeypatch):
    monkeypatch.setattr(gpus, "_DEVICES", ())

    with pytest.raises(BadInput, match="commands cannot use the GPU: cuInit gave CUDA error 999"):
        WorkspaceOptions(gpu=True).check_ready(tmp_path)


def test_a_graphics_chip_alone_is_no_gpu(dev, tmp_path):
    (dev / "dri").mkdir()
    (dev / "nvidia-uvm").mkdir()  # So that the driver fails.

    with pytest.raises(BadInput, match="no GPU that works"):
        WorkspaceOptions(gpu=True).check_ready(tmp_path)


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="needs root, to make a device")
def test_under_root_a_device_that_is_open_to_one_group_can_be_used(dev, tmp_path):
    (dev / "nvidia-uvm").mkdir()
    os.mknod(dev / "kfd", stat.S_IFCHR, Path(os.devnull).stat().st_rdev)
    os.chown(dev / "kfd", 0, 54321)
    (dev / "kfd").chmod(0o660)

    assert output_of(f"echo > {dev}/kfd && echo open", tmp_path, gpu=True) == "open\n"
