* Low-leakage transistors of width w, as cells of ten 2 um fingers with shared junctions.
.include ../../models/cmos45_lp.lib
.subckt nfet_lp d g s b w=20u
M1 d g s b nmos_lp l=45n w=20u nf=10 ad=1p as=1.2p pd=21u ps=25.2u m={w/20u}
.ends nfet_lp
.subckt pfet_lp d g s b w=20u
M1 d g s b pmos_lp l=45n w=20u nf=10 ad=1p as=1.2p pd=21u ps=25.2u m={w/20u}
.ends pfet_lp
