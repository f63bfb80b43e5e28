* One Schottky junction, with no package. `part` chooses it: 7630 is the SMS7630, 7621 the
* SMS7621, 2850 the HSMS-285x and 2820 the HSMS-282x.
.include ../../models/schottky.lib
.subckt schottky anode cathode
.if (part == 7630)
D1 anode cathode sms7630
.elseif (part == 7621)
D1 anode cathode sms7621
.elseif (part == 2850)
D1 anode cathode hsms285x
.else
D1 anode cathode hsms282x
.endif
.ends schottky
