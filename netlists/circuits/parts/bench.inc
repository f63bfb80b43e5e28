* A bench for plain ngspice: `ngspice -b FILE.cir` prints the output voltage and the PCE at -12 dBm.
* cosim ignores it and uses its own.
.param p_in=63.1u
Vsource source 0 sin(0 {sqrt(400*p_in)} {frequency})
Rsource source rf 50
Rload out 0 {r_load}
.tran {0.005/frequency} {4000/frequency} 0 {0.005/frequency}
.meas tran output_v avg v(out) from={3992/frequency} to={4000/frequency}
.meas tran pce param='output_v*output_v/r_load/p_in'
