* High-performance transistors of width w, as cells of ten 2 um fingers with shared junctions.
.include ../../models/cmos45_hp.lib
.subckt nfet_hp d g s b w=20u
M1 d g s b nmos_hp l=45n w=20u nf=10 ad=1p as=1.2p pd=21u ps=25.2u m={w/20u}
.ends nfet_hp
.subckt pfet_hp d g s b w=20u
M1 d g s b pmos_hp l=45n w=20u nf=10 ad=1p as=1.2p pd=21u ps=25.2u m={w/20u}
.ends pfet_hp
