#include "client/guard/known_opcodes.h"

#include <fnmatch.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace cubinet {
namespace {

constexpr absl::string_view kPtx =
    "abs activemask add addc alloca and applypriority atom bar barrier bfe bfi bfind bmsk bra brev "
    "brkpt brx call "
    "clusterlaunchcontrol clz cnot copysign cos cp createpolicy cvt cvta discard div dp2a dp4a "
    "elect ex2 exit fence fma fns "
    "getctarank griddepcontrol isspacep istypep ld ldmatrix ldu lg2 lop3 mad mad24 madc mapa match "
    "max mbarrier membar min mma "
    "mov movmatrix mul mul24 multimem nanosleep neg not or pmevent popc prefetch prefetchu prmt "
    "rcp red redux rem ret rsqrt sad "
    "selp set setmaxnreg setp shf shfl shl shr sin slct sqrt st stackrestore stacksave stmatrix "
    "sub subc suld suq sured sust "
    "szext tanh tcgen05 tensormap testp tex tld4 trap txq vabsdiff vadd vmad vmax vmin vote vset "
    "vshl vshr vsub wgmma wmma xor";

constexpr absl::string_view kPtxAccessModifiers =
    "L1 L2 acquire async b128 b16 b32 b64 b8 bulk ca cg cluster const cs cta cv f16 f32 f64 global "
    "gpu local lu mbarrier mmio "
    "nc param relaxed release s16 s32 s64 s8 shared sys u16 u32 u64 u8 unified v2 v4 v8 volatile "
    "wb weak wt";

constexpr absl::string_view kSass =
    "ACQBULK ACQSHMINIT ATOM ATOMG ATOMS B2R BAR BGMMA BMMA BMOV BMSK BPT BRA BREAK BREV BRX BRXU "
    "BSSY BSYNC CALL CCTL CCTLL "
    "CCTLT CGAERRBAR CREDUX CS2R CS2UR DADD DEPBAR DFMA DMMA DMUL DSETP ELECT ENDCOLLECTIVE ERRBAR "
    "EXIT F2F F2FP F2I F2IP FADD "
    "FADD2 FADD32I FCHK FENCE FFMA FFMA2 FFMA32I FHADD FHFMA FLO FMNMX FMNMX3 FMUL FMUL2 FMUL32I "
    "FRND FSEL FSET FSETP FSWZADD "
    "GETLMEMBASE HADD2 HFMA2 HGMMA HMMA HMNMX2 HMUL2 HSET2 HSETP2 I2F I2FP I2I I2IP IABS IADD "
    "IADD3 IADD32I IDP IDP4A IGMMA IMAD "
    "IMMA IMNMX IMUL ISCADD ISETP JMP JMX JMXU KILL LD LDC LDCU LDG LDGDEPBAR LDGMC LDGSTS LDL LDS "
    "LDSM LDT LDTM LEA LEPC LOP "
    "LOP3 MATCH MEMBAR MOV MOVM MUFU NANOSLEEP OMMA P2R PLOP3 PMTRIG POPC PREEXIT PRMT PSETP QGMMA "
    "QMMA QSPC R2B R2P R2UR RED "
    "REDAS REDG REDUX RET RPCMOV S2R S2UR SEL SETCTAID SETLMEMBASE SGXT SHF SHFL SHL SHR ST STAS "
    "STG STL STS STSM STT STTM SUATOM "
    "SULD SURED SUST SYNCS TEX TLD TLD4 TMML TXD TXQ UBLKCP UBLKPF UBLKRED UBMSK UBREV UCGABAR_ARV "
    "UCGABAR_WAIT UCLEA UF2F UF2FP "
    "UF2I UFADD UFFMA UFLO UFMUL UI2F UI2FP UIADD3 UIMAD UISETP ULDC ULEA ULEPC ULOP ULOP3 "
    "UMEMSETS UMOV UP2UR UPLOP3 UPOPC UPRMT "
    "UPSETP UR2UP USEL USETMAXREG USGXT USHF USHL USHR UTCATOMSWS UTCBAR UTCCP UTCHMMA UTCIMMA "
    "UTCOMMA UTCQMMA UTCSHIFT UTMACCTL "
    "UTMACMDFLUSH UTMALDG UTMAPF UTMAREDG UTMASTG UVIADD UVIMNMX UVIRTCOUNT VABSDIFF VABSDIFF4 "
    "VHMNMX VIADD VIADDMNMX VIMNMX "
    "VIMNMX3 VOTE VOTEU WARPGROUP WARPGROUPSET WARPSYNC YIELD";

constexpr absl::string_view kSassAccessModifiers =
    "128 256 32 64 BYPASS CONSTANT CTA E EF EFL2 EL ELL2 EN ENL2 EU GPU LTC128B LTC256B LTC64B LU "
    "MMIO NA S16 S8 SM STRONG SYS U16 U8 "
    "WEAK ZFILL";

absl::Status CheckWord(const std::string& word, absl::string_view what, absl::string_view list) {
  const std::vector<std::string> known = absl::StrSplit(list, ' ');
  const auto matches = [&](const std::string& name) {
    return fnmatch(word.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
  };
  if (std::ranges::any_of(known, matches)) return absl::OkStatus();
  return Rejected("'", word, "' is no ", what, "; the nearest is '", NearestWord(word, known),
                  "'. For a newer one, start the pattern with *");
}

absl::Status Check(absl::string_view pattern, absl::string_view language,
                   absl::string_view mnemonics, absl::string_view modifiers) {
  if (absl::StartsWith(pattern, "*")) return absl::OkStatus();
  const std::vector<std::string> parts = absl::StrSplit(pattern, '.');
  CUBINET_RETURN_IF_ERROR(CheckWord(parts[0], absl::StrCat(language, " instruction"), mnemonics));
  const std::string stem = absl::AsciiStrToLower(parts[0].substr(0, parts[0].find('*')));
  // Only the modifiers of loads and stores are listed. "ld*" and "st*" match other instructions
  // too.
  const bool is_access =
      absl::StrContains(" ld st ldg stg lds sts ldl stl ldgsts ", " " + stem + " ") &&
      (stem.size() > 2 || stem.size() == parts[0].size());
  for (size_t i = 1; is_access && i < parts.size(); ++i) {
    CUBINET_RETURN_IF_ERROR(CheckWord(parts[i].substr(0, parts[i].find(':')),
                                      "modifier of a load or store", modifiers));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckPtxPattern(absl::string_view pattern) {
  return Check(pattern, "PTX", kPtx, kPtxAccessModifiers);
}

absl::Status CheckSassPattern(absl::string_view pattern) {
  return Check(pattern, "SASS", kSass, kSassAccessModifiers);
}

}  // namespace cubinet
