import json

from ferry.release.host.drivers import library_folders, what_is_lacking, why_not_cuda
from ferry.release.host.installation import Installation
from ferry.release.host.unit import unit_text


def write(root, path, content=b""):
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).write_bytes(content)
    return root / path


def test_a_drivers_folders_are_found_through_the_loaders_cache_its_links_and_its_manifest(tmp_path):
    real = write(tmp_path, "usr/lib64/nvidia/current/libGLX_nvidia.so.580")
    (tmp_path / "usr/lib64/libGLX_nvidia.so.0").symlink_to(real)
    write(tmp_path, "etc/ld.so.cache", b"glibc\0libGLX_nvidia.so.0\0/usr/lib64/libGLX_nvidia.so.0\0/gone/liba.so\0")
    write(tmp_path, "opt/amd/amdvlk64.so")
    write(tmp_path, "etc/vulkan/icd.d/amd.json", json.dumps({"ICD": {"library_path": "/opt/amd/amdvlk64.so"}}).encode())
    write(tmp_path, "usr/share/vulkan/icd.d/broken.json", b"{")
    found = [str(folder.relative_to(tmp_path)) for folder in library_folders(tmp_path)]
    assert found == ["opt/amd", "usr/lib64", "usr/lib64/nvidia/current"]


def test_a_host_is_told_whether_it_lacks_the_device_or_the_driver(tmp_path):
    assert "shows no GPU" in what_is_lacking(["vulkan"], tmp_path)
    write(tmp_path, "dev/nvidia0")
    assert "no Vulkan driver" in what_is_lacking(["vulkan"], tmp_path)
    write(tmp_path, "usr/share/vulkan/icd.d/nvidia_icd.json")
    assert what_is_lacking(["vulkan"], tmp_path) is None


def test_for_cuda_an_old_driver_is_told_from_no_gpu_and_from_half_a_driver(tmp_path):
    def install(version):
        (link := tmp_path / "usr/lib64/libcuda.so.1").unlink(missing_ok=True)
        link.symlink_to(write(tmp_path, f"usr/lib64/libcuda.so.{version}"))
        write(tmp_path, "etc/ld.so.cache", b"\0libcuda.so.1\0/usr/lib64/libcuda.so.1\0")

    (tmp_path / "usr/lib64").mkdir(parents=True)
    assert what_is_lacking(["cuda", "vulkan"], tmp_path).count("shows no GPU") == 1
    write(tmp_path, "dev/dri/renderD128")
    assert "no NVIDIA GPU" in what_is_lacking(["cuda"], tmp_path)
    write(tmp_path, "dev/nvidia0")
    assert "no libcuda.so.1" in what_is_lacking(["cuda"], tmp_path)
    install("580.65.06")
    assert "nvidia-modprobe" in what_is_lacking(["cuda"], tmp_path)
    write(tmp_path, "dev/nvidia-uvm")
    assert what_is_lacking(["cuda"], tmp_path) is None
    install("535.261.03")
    assert "535.261.03 is too old" in what_is_lacking(["cuda", "vulkan"], tmp_path)
    write(tmp_path, "usr/share/vulkan/icd.d/nvidia_icd.json")
    assert what_is_lacking(["cuda", "vulkan"], tmp_path) is None
    assert "535.261.03 is too old" in why_not_cuda(["cuda", "vulkan"], tmp_path)


def test_the_unit_opens_the_gpus_only_for_a_bundle_that_uses_them():
    plain = set(unit_text(Installation(None), 257, sandbox=True).splitlines())
    opened = set(unit_text(Installation(None), 257, sandbox=True, gpu_groups=["render"]).splitlines())
    assert plain - opened == {"PrivateDevices=yes"}
    assert opened - plain == {
        "After=systemd-modules-load.service nvidia-persistenced.service",
        "DevicePolicy=closed",
        "DeviceAllow=char-drm rw",
        "DeviceAllow=char-nvidia* rw",
        "SupplementaryGroups=render",
    }
