"""Decks as vendors, foundries and schematic editors write them, beside twins of plain elements."""

import pytest

import netlists

CARD = "IS=5e-6 RS=20 N=1.05 CJO=0.14p VJ=0.34 M=0.4 BV=2 IBV=1e-4"
PARTS = {
    "coil": "Lm rf a 51.5n",
    "loss": "Rm a b 3.64",
    "shunt": "Cm b ref 0.358p",
    "diode": "D2 c out sms",
    "more": "",
}
DOUBLER = f"""* a doubler
.subckt rect rf out ref
{{coil}}
{{loss}}
{{shunt}}
Cs b c 10p
D1 ref c sms
{{diode}}
Cout out ref 10p
.ends
.model sms D({CARD})
{{more}}
"""
LTSPICE = "\n.backanno"
MOS = "kp=2m vto=0.1 gamma=0.2"


def deck(**changes):
    return DOUBLER.format(**(PARTS | changes))


def habit(name, twin=None, heat_c=27.0, **changes):
    return pytest.param(deck(**changes), deck(**(twin or {})), heat_c, id=name)


TWICE = {"diode": "D2 c out sms\nD3 c out sms"}
TEN_OHM = {"loss": "Rm a b 10"}
HABITS = [
    habit(
        "a vendor's subcircuit with a model of its own name, continued after the nodes",
        {"diode": "D2 c out two\nR2 c out 36k", "more": ".model two d is=2u n=1.1 rs=9"},
        diode="X2 c out BAT54",
        more=".SUBCKT BAT54 1 3\nR1 1 3 3.6E+04\nD1 1 3\n+ BAT54\n*#\n.MODEL BAT54 D(\n+ IS = 2E-06"
        "\n+ N = 1.1\n+ RS = 9\n+ TT = 0)\n*\n.ENDS BAT54",
    ),
    habit(
        "two vendors whose inner models have one name",
        {
            "diode": "D2 c out one\nD3 c out two",
            "more": ".model one d is=1u\n.model two d is=3u rs=9",
        },
        diode="X2 c out p\nX3 c out q",
        more=".subckt p 1 2\nD1 1 2 DIODE1\n.model DIODE1 D IS=1u\n.ends\n"
        ".subckt q 1 2\nD1 1 2 DIODE1\n.model DIODE1 D IS=3u RS=9\n.ends",
    ),
    habit(
        "xschem's count, repeated under a name that the subcircuit lacks",
        TWICE,
        diode="X2 c out one MF=2 m=2",
        more=".subckt one a c\nD1 a c sms\n.ends",
    ),
    habit(
        "a data sheet's SPICE2 names",
        {"diode": "D2 c out two", "more": ".model two d is=3u cjo=.18p vj=.35 xti=2 eg=.69"},
        60.0,
        diode="D2 c out two",
        more=".MODEL two D(IS=3E-6 CJO=.18E-12 PB=0.35 PT=2 EG=0.69 FFE=1)",
    ),
    habit(
        "HSPICE's bare parameter names, .macro and $ comments",
        TWICE,
        diode="X2 c out nd AREA=size $ twice",
        more=".PARAM size=2\n.MACRO nd A C AREA=1e-12 PJ=0\nD1 A C sms AREA=AREA PJ=PJ\n.EOM nd",
    ),
    habit(
        "a coil maker's nested parameters, named as elements are",
        coil="X1 rf a outer",
        more=".subckt outer a b\nxl a b inner params: l=51.5n r1=1e9\n.ends\n"
        ".subckt inner a b l=76n r1=2010 c=0\nl1 a b {l}\nr1 a b {r1}\nc1 a b {c}\n.ends",
    ),
    habit(
        "PSpice's node names, PARAMS and VALUE",
        loss="X_U1 a b PART PARAMS: R=3.64",
        more=".SUBCKT PART $N_0001 $N_0002 PARAMS: R=1\n"
        "G_G1 $N_0001 $N_0002 VALUE { V($N_0001,$N_0002)/R }\n.ENDS",
    ),
    habit("PSpice's TABLE", TEN_OHM, loss="G1 a b TABLE {V(a,b)} = (-10,-1) (0,0) (10,1)"),
    habit("a table stays level past its ends", TEN_OHM, loss="Rm a b {table(9, 1,5, 2,10)}"),
    habit("LTspice's table on a G source", TEN_OHM, loss="G1 a b a b table=(-10 -1 10 1)"),
    habit("a lone POLY coefficient is the gain", TEN_OHM, loss="G1 a b POLY(1) (a,b) 0.1"),
    habit("POLY of two voltages", TEN_OHM, loss="G1 a b POLY(2) a ref b ref 0 0.1 -0.1"),
    habit("POLY of a current", TEN_OHM, loss="Vs a s 0\nH1 s b POLY(1) Vs 0 10"),
    habit("HSPICE's VCCS keyword", TEN_OHM, loss="G1 a b VCCS a b 0.1"),
    habit("the current of a coil, as LTspice allows", TEN_OHM, loss="B1 a b V=10*I(Lm)"),
    habit("LTspice's B as a resistor", TEN_OHM, loss="B1 a b R=10"),
    habit(
        "a sensed current among parallel copies",
        TEN_OHM,
        loss="X1 a b part m=4",
        more=".subckt part a b\nVs a s 0\nH1 s t Vs 15\nB1 t b V=25*i(Vs)\n.ends",
    ),
    habit(
        "an M that is declared and never used, as in GF180",
        TWICE,
        diode="X2 c out part m=2",
        more=".subckt part a k m=1\nD1 a k sms\n.ends",
    ),
    habit(
        "an M that the subcircuit applies for itself",
        TWICE,
        diode="X2 c out part m=2",
        more=".subckt part a k m=1\nD1 a k sms m=m\n.ends",
    ),
    habit(
        "a multiplied transformer and line",
        {"coil": "L1 rf x 15n\nL2 x y 15n\nK1 L1 L2 0.5\nT1 y ref a ref Z0=50 TD=100p"},
        coil="X1 rf a ref part m=2",
        more=".subckt part p q r\nL1 p x 30n\nL2 x y 30n\nK1 L1 L2 0.5\n"
        "T1 y r q r Z0=100 F=2.5g\n.ends",
    ),
    habit("LTspice's charge in x", shunt="Cm b ref Q=0.358p*x", more=LTSPICE),
    habit("a PDK's charge", shunt="Cm b ref q='0.179p*(v(b)-v(ref))' m=2"),
    habit(
        "a capacitance that follows its voltage is dQ/dV",
        {"shunt": "Cm b ref q={0.3p*v(b,ref)+0.1p*v(b,ref)*v(b,ref)}"},
        shunt="Cm b ref c='0.3p+0.2p*v(b,ref)'",
    ),
    habit("ddt of a charge", shunt="B1 b ref I=v(b,ref)/1e12+2*ddt(0.179p*v(b,ref))"),
    habit("ddt of a voltage", shunt="G1 b ref VALUE={0.358p*DDT(V(b,ref))}"),
    habit("LTspice's flux", coil="Lm rf a Flux=51.5n*x", more=LTSPICE),
    habit("an inductance that follows its current", coil="Lm rf a L={51.5n*(1+0*i(Lm))}"),
    habit(
        "xschem's values that use one another",
        TWICE,
        diode="X2 c out part nf=3 size='int((nf+1)/2)'",
        more=".param nf=9\n.subckt part a k nf=1 size=1\nD1 a k sms area={size}\n.ends",
    ),
    habit(
        "in LTspice a value on a call is the caller's",
        TWICE,
        diode="X2 c out part n={5*n} size={n}",
        more=".param n=2\n.subckt part a k n=1 size=1\nD1 a k sms area={size}\n.ends" + LTSPICE,
    ),
    habit(
        "a call's value is not hidden by the subcircuit's own parameter",
        TWICE,
        diode="X2 c out part size={k}",
        more=".param k=2\n.subckt part a b size=1\n.param k=7\nD1 a b sms area={size*k/7}\n.ends",
    ),
    habit(
        "a default that is the caller's parameter",
        TWICE,
        diode="X2 c out part",
        more=".param w=4\n.subckt part a k w={w/2}\nD1 a k sms area={w}\n.ends",
    ),
    habit(
        ".param and .model inside a subcircuit's .if",
        TWICE,
        diode="X2 c out part big=1\nX3 c out part big=0",
        more=".subckt part a k big=0\n.if (big)\n.param size=1.5\n"
        f".model own d {CARD}\n.else\n.param size=0.5\n.model own d {CARD} tt=0\n.endif\n"
        "D1 a k own m={size}\n.ends",
    ),
    habit(
        "a subcircuit defined inside another",
        diode="X2 c out outer",
        more=".subckt one a k\nR1 a k 1\n.ends\n"
        ".subckt outer a k\n.subckt one a k\nD1 a k sms\n.ends one\nX1 a k one\n.ends outer",
    ),
    habit(
        "functions of functions",
        TEN_OHM,
        loss="Rm a b {f(2,g(3))}",
        more=".func g(x) {x+2}\n.param f(a,b)='a*b'",
    ),
    habit("if, limit, int and %", TEN_OHM, loss="Rm a b {if(2>1 & 1,limit(99,0,7),0)+int(3.9)%4}"),
    habit("-x**2 is minus the square", TEN_OHM, loss="Rm a b {19+-3**2}"),
    habit("PSpice's pwr is of the magnitude", TEN_OHM, loss="G1 a b VALUE={v(a,b)*pwr(-10,-1)}"),
    habit("LTspice's odd power keeps its sign", TEN_OHM, loss="Rm a b {18+(-2)**3}", more=LTSPICE),
    habit(
        "parameters named as ngspice's own",
        TEN_OHM,
        loss="B1 a b I=v(a,b)/(e+ln)",
        more=".param e=4 ln=6",
    ),
    habit("LTspice's temp", TEN_OHM, 40, loss="Rm a b {temp/4}"),
    habit(
        "a resistor's model gives its temperature law",
        TEN_OHM,
        50,
        loss="Rm a b RMOD 2.5\n.model RMOD RES(R=2 TC1=0.04 T_MEASURED=25)",
    ),
    habit(
        "sizes in microns, and a bin chosen by one finger",
        {
            "diode": "M2 c c out ref n w=8u l=1u nf=4",
            "more": ".model n nmos level=54 vth0=0.1 toxe=4n",
        },
        diode="M2 c c out ref n w=8 l=1 nf=4",
        more=".option scale=1u\n"
        ".model n.0 nmos level=54 lmin=0.5u lmax=2u wmin=1u wmax=5u vth0=0.1 toxe=4n\n"
        ".model n.1 nmos level=54 lmin=0.5u lmax=2u wmin=5u wmax=50u vth0=0.5 toxe=4n",
    ),
    habit(
        "PSpice's size in the model",
        {"diode": "M2 c c out ref n w=30u l=1u", "more": f".model n nmos {MOS}"},
        diode="M2 c c out ref n",
        more=f".model n NMOS(LEVEL=1 L=1u W=30u {MOS})",
    ),
    habit(
        "Magic's nodes, its loose metal, and a diode written as a call",
        {"shunt": "Cm b ref 0.358p\nC9 b ref 1f"},
        shunt="Cm b a_12_n4# 0.716p\nC8 a_12_n4# ref 0.716p\nC9 b ref 1fF\n"
        "C7 m1_5_6# ref 2.1f $ **FLOATING\nC6 x2.in[0] ref 0.5f **FLOATING",
        diode="X2 c out sms area=1 perim=0",
    ),
    habit("Cadence's gnd! and \\<0\\>", shunt="Cm b n\\<0\\> 0.716p\nC8 n\\<0\\> gnd! 0.716p"),
    habit(
        "a global node that joins two parts",
        shunt="X8 b up\nX9 ref down",
        more=".global mid\n.subckt up a\nC1 a mid 0.716p\n.ends\n"
        ".subckt down a\nC1 mid a 0.716p\n.ends",
    ),
    habit("a resistor of 0 is a short", loss="Rm a z 3.64\nR0 z b 0"),
    habit("an Rpar that a parameter turns off", coil="Lm rf a 51.5n Rpar={rp}", more=".param rp=0"),
    habit(
        "PSpice's recombination current flows in reverse too",
        {
            "diode": "R2 c j 20\nD2 j out bare\n"
            "B2 j out I=1u*(exp(v(j,out)/(2*0.0258649))-1)"
            "*((1-v(j,out)/0.5)*(1-v(j,out)/0.5)+0.005)**0.2",
            "more": ".model bare d is=1u vj=0.5 m=0.4 cjo=0.1p",
        },
        diode="D2 c out leaky",
        more=".model leaky D(IS=1u ISR=1u RS=20 VJ=0.5 M=0.4 CJO=0.1p)",
    ),
    habit(
        "a varactor's large VJ and M are not cut down",
        {"shunt": "Vb x ref 3\nRb x y 1e5\nCb y b 1n\nCm y ref c={0.7p/(1+v(y,ref)/5)**1.5}"},
        shunt="Vb x ref 3\nRb x y 1e5\nCb y b 1n\nDm ref y var",
        more=".model var D(CJO=0.7p VJ=5 M=1.5 FC=0.5)",
    ),
]


_TWINS_V = {}  # Many habits have the same twin.


@pytest.mark.parametrize(("written", "twin", "heat_c"), HABITS)
def test_a_habit_gives_the_answer_of_its_plain_twin(written, twin, heat_c, save, output_v):
    if (twin, heat_c) not in _TWINS_V:
        _TWINS_V[twin, heat_c] = output_v(netlists.load_circuit(save(twin)), heat_c)
    ours = netlists.load_circuit(save(written))
    assert output_v(ours, heat_c) == pytest.approx(_TWINS_V[twin, heat_c], rel=5e-4)


@pytest.mark.parametrize(("written", "twin", "heat_c"), HABITS)
def test_a_deck_that_is_written_out_reads_back_as_the_same_circuit(written, twin, heat_c, save):
    first = netlists.load_deck(save(written))
    circuits = [d.circuit({}, heat_c) for d in (first, netlists.load_deck(save(first.text({}))))]
    assert [len(circuit.elements) for circuit in circuits] == [len(circuits[0].elements)] * 2
    for one, other in zip(*(circuit.elements for circuit in circuits), strict=True):
        if one.kind in "rclt":
            assert (one.name, one.rest) == (other.name, other.rest)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"loss": "Rm a b {2**3**0.5}"}, "power of a power"),
        ({"loss": "Rm a b {2^2}", "more": LTSPICE}, "exclusive or"),
        ({"loss": "B1 a b I=pwr(v(a,b),1)/3"}, r"pwr\(\) of a negative"),
        ({"loss": "B1 a b I=v(a,b)**3", "more": ".control\n.endc"}, "odd power"),
        ({"loss": "Rm a b {(-8)**0.5}"}, "not a real number"),
        ({"loss": "Rm a b {1/(1-1)}"}, "RM has a value that is not finite"),
        ({"loss": "B1 a b I=idt(v(a,b))"}, "`idt` has a memory"),
        ({"loss": "B1 a b I=v(a,b)*sin(time)"}, "varies with time"),
        ({"loss": "B1 a b I=v(a,bb)/3"}, "uses `bb`, which is not there"),
        ({"loss": "B1 a b V=ddt(v(a)*v(b))"}, r"ddt\(\) must"),
        ({"loss": "Rm a b 3.64 0.001"}, "stray `0.001`"),
        ({"loss": "Rm a b 3.64\nRm a b 5"}, "already a RM"),
        ({"loss": "Rm a b {x}", "more": ".param x=1\n.param x={x*2}"}, "in terms of itself"),
        ({"loss": "Rm a b {x}", "more": ".param x={y} y={x}"}, "depends on itself"),
        ({"loss": "Rm a b {x}", "more": ".if (0)\n.param x=1\n.endif"}, "`x` is not defined"),
        ({"loss": "G1 a b a b 0.1 max=1"}, "no parameter `max`"),
        ({"diode": "D2 c out sms N=2"}, "no parameter `n`"),
        ({"diode": "D2 c out sm"}, "SM is not defined; the models found are SMS"),
        ({"diode": "D2 c out n", "more": ".model n nmos"}, "cannot use N"),
        ({"diode": "D2 c out x", "more": ".if (0)\n.model x d\n.endif"}, "does not hold"),
        ({"diode": "D2 c out x", "more": ".model x d is=100a"}, "two ways"),
        ({"diode": "N2 c c out ref sg13g2_lv_nmos_psp w=1u"}, "Verilog-A.*OpenVAF"),
        ({"diode": "M2 c c out ref n", "more": ".model n psp103va type=1"}, "Verilog-A.*OpenVAF"),
        ({"diode": "M2 c c out ref n", "more": ".model n nmos level=28"}, "level 28"),
        ({"diode": "M2 c c out ref n", "more": ".model n nmos vtoo=1"}, "does not know VTOO"),
        ({"diode": "M2 c c out n", "more": ".model n nmos"}, "needs a drain, a gate"),
        ({"shunt": "Cm b ref x 1p", "more": ".model x CAP(VC1=0.1)"}, "does not know VC1"),
        ({"more": ".options scalm=1u"}, "SCALM"),
        ({"more": ".options scale=1u\n.options scale=5m"}, "SCALE is"),
        ({"more": ".alter"}, ".alter is not supported"),
        ({"more": ".if (1)"}, "no .endif"),
        (
            {"diode": "X2 c out p", "more": ".global k\n.subckt p a k\nD1 a k sms\n.ends"},
            "pin `k` of P is a global node",
        ),
        (
            {"diode": "X2 c out p", "more": ".subckt p a k\nD1 a k sms\nC1 a vdd! 1f\n.ends"},
            "`vdd!` is a global node in some",
        ),
        (
            {
                "diode": "X2 c out p w={2*w} l={w}",
                "more": ".param w=1\n.subckt p a k w=1 l=1\nD1 a k sms area={w*l}\n.ends",
            },
            "`w` is both a parameter here and a value on this line",
        ),
        (
            {
                "diode": "X2 c out p",
                "more": ".option parhier=global\n.param w=2\n"
                ".subckt p a k w=1\nD1 a k sms {w}\n.ends",
            },
            "PARHIER",
        ),
        (
            {
                "loss": "X2 a b p m=2",
                "more": ".subckt p a k\nS1 a k a k sw\n.model sw sw vt=-9\n.ends",
            },
            "S1 cannot be multiplied",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_simulators_differ_on_is_refused_by_name(changes, cause, save):
    with pytest.raises(ValueError, match=rf"line \d+: .*{cause}"):
        netlists.load_circuit(save(deck(**changes)))
