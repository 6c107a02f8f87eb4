<domain type="qemu" xmlns:qemu="http://libvirt.org/schemas/domain/qemu/1.0">
 <name>cairn-test</name>
 <memory>262144</memory>
 <memoryBacking>
  <nosharepages/>
  <source type="memfd"/>
  <access mode="shared"/>
 </memoryBacking>
 <os>
  <type arch="x86_64" machine="pc-i440fx-7.2">hvm</type>
  <kernel>/run/kernel</kernel>
  <initrd>/run/initrd</initrd>
  <cmdline>quiet nowatchdog no_timer_check tsc=reliable cryptomgr.notests transparent_hugepage=madvise mitigations=off norandmaps</cmdline>
 </os>
 <vcpu>1</vcpu>
 <cpu mode="custom" check="none">
  <model>qemu64</model>
  <topology sockets="1" cores="1" threads="1"/>
 </cpu>
 <features>
  <acpi/>
  <apic/>
 </features>
 <clock offset="utc">
  <timer name="rtc" track="guest"/>
 </clock>
 <devices>
  <disk type="network" device="disk">
   <driver name="qemu" type="raw" discard="unmap" error_policy="stop" rerror_policy="stop"/>
   <source protocol="nbd">
    <host transport="unix" socket="/run/a,b/nbd"/>
   </source>
   <blockio logical_block_size="4096" physical_block_size="4096"/>
   <target dev="vda" bus="virtio"/>
   <address type="pci" slot="3"/>
  </disk>
  <controller type="virtio-serial" ports="2">
   <address type="pci" slot="2"/>
  </controller>
  <channel type="unix">
   <source mode="bind" path="/run/a,b/agent"/>
   <target type="virtio" name="cairn"/>
  </channel>
  <controller type="usb" model="none"/>
  <memballoon model="none"/>
 </devices>
 <qemu:commandline>
  <qemu:arg value="-global"/>
  <qemu:arg value="migration.send-configuration=off"/>
  <qemu:arg value="-machine"/>
  <qemu:arg value="suppress-vmdesc=on"/>
  <qemu:arg value="-netdev"/>
  <qemu:arg value="dgram,id=wire,local.type=unix,local.path=/run/a,,b/nic,remote.type=unix,remote.path=/run/a,,b/wire"/>
  <qemu:arg value="-netdev"/>
  <qemu:arg value="hubport,id=outer,hubid=0,netdev=wire"/>
  <qemu:arg value="-netdev"/>
  <qemu:arg value="hubport,id=inner,hubid=0"/>
  <qemu:arg value="-device"/>
  <qemu:arg value="virtio-net-pci,netdev=inner,addr=4,mac=52:54:00:ca:12:02,romfile=,guest_announce=off"/>
  <qemu:env name="LD_PRELOAD" value="/lib/cairn-ram.so"/>
  <qemu:env name="CAIRN_RAM_SOCKET" value="/run/a,b/ram"/>
  <qemu:env name="CAIRN_RAM_BYTES" value="268435456"/>
  <qemu:env name="CAIRN_RAM_EXACT" value="0"/>
 </qemu:commandline>
</domain>
