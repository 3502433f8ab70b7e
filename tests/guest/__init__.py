"""A virtual machine with systemd, real NFS and HTCondor, and no network device.

root = new_root(tmp_path)        # a copy to change
in_root(root, "apt-get ...")     # with this machine's network, before the boot
with boot(root) as guest:
    guest.put("/root/x.deb", data)
    guest.run("dpkg -i /root/x.deb")
"""

from tests.guest.machine import Guest, boot
from tests.guest.root import in_root, install_product, new_root

__all__ = ["Guest", "boot", "in_root", "install_product", "new_root"]
