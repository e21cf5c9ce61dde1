#include <algorithm>
#include <array>
#include <string>

#include "devices/built_in.h"
#include "model/text.h"

namespace launchcheck {
namespace {

// For a number of multiprocessors that differs between GPUs of one name, or on which no two sources agree.
constexpr std::nullopt_t open_count = std::nullopt;

// docs/devices.md names the sources.
// clang-format off
constexpr auto products = std::to_array<Product>({
    {"k20", "Tesla K20", {3, 5}, open_count, "K20c|K20m|K20s|K20X|K20Xm"},
    {"k40", "Tesla K40", {3, 5}, 15, "K40c|K40m|K40s|K40st|K40t"},
    {"k80", "Tesla K80", {3, 7}, 13},
    {"m10", "Tesla M10", {5, 0}, open_count},
    {"m40", "Tesla M40", {5, 2}, 24, "M40 24GB"},
    {"m60", "Tesla M60", {5, 2}, 16},
    {"p4", "Tesla P4", {6, 1}, 20},
    {"p40", "Tesla P40", {6, 1}, 30},
    {"p100", "Tesla P100", {6, 0}, 56, "P100-PCIE-12GB|P100-PCIE-16GB|P100-SXM2-16GB"},
    {"v100", "Tesla V100", {7, 0}, 80,
     "PG500-216|PG503-216|V100-DGXS-32GB|V100-FHHL-16GB|V100-PCIE-16GB|V100-PCIE-16GB-LS|V100-PCIE-32GB|"
     "V100-SXM2-16GB|V100-SXM2-16GB-LS|V100-SXM2-32GB|V100-SXM2-32GB-LS|V100-SXM3-32GB|V100-SXM3-32GB-H|"
     "V100 16GB|V100 32GB"},
    {"v100s", "Tesla V100S", {7, 0}, 80, "V100S-PCIE-32GB"},
    {"t4", "Tesla T4", {7, 5}, 40},
    {"t4g", "NVIDIA T4G", {7, 5}, open_count},
    {"a2", "NVIDIA A2", {8, 6}, 10},
    {"a10", "NVIDIA A10", {8, 6}, 72},
    {"a10m", "NVIDIA A10M", {8, 6}, open_count},
    {"a16", "NVIDIA A16", {8, 6}, 10},
    {"a30", "NVIDIA A30", {8, 0}, 56},
    {"a40", "NVIDIA A40", {8, 6}, 84},
    {"a10g", "NVIDIA A10G", {8, 6}, 80},
    {"a100", "NVIDIA A100", {8, 0}, 108,
     "A100-SXM4-40GB|A100-SXM4-80GB|A100-PCIE-40GB|A100 80GB PCIe|A100 40GB|A100 80GB"},
    {"", "NVIDIA A100-PG509-200", {8, 0}, open_count, "PG509-210|PG506-232"},
    {"ax800", "NVIDIA AX800", {8, 0}, open_count},
    {"a800", "NVIDIA A800", {8, 0}, 108, "A800 80GB PCIe|A800 80GB PCIe LC|A800-SXM4-40GB|A800-SXM4-80GB"},
    {"a800-active", "NVIDIA A800 40GB Active", {8, 0}, open_count},
    {"l2", "NVIDIA L2", {8, 9}, open_count},
    {"l4", "NVIDIA L4", {8, 9}, 58},
    {"l20", "NVIDIA L20", {8, 9}, 92},
    {"l40", "NVIDIA L40", {8, 9}, 142},
    {"l40s", "NVIDIA L40S", {8, 9}, 142},
    {"h100-sxm", "NVIDIA H100 80GB HBM3", {9, 0}, 132, "H100 SXM5"},
    {"h100-pcie", "NVIDIA H100 PCIe", {9, 0}, 114},
    {"h100-nvl", "NVIDIA H100 NVL", {9, 0}, 132},
    {"h100", "NVIDIA H100", {9, 0}, open_count},
    {"h800", "NVIDIA H800", {9, 0}, 132},
    {"h800-pcie", "NVIDIA H800 PCIe", {9, 0}, 114},
    {"h20", "NVIDIA H20", {9, 0}, 78},
    {"h20-3e", "NVIDIA H20-3e", {9, 0}, 78},
    {"h200", "NVIDIA H200", {9, 0}, 132},
    {"h200-nvl", "NVIDIA H200 NVL", {9, 0}, 132},
    {"gh200", "NVIDIA GH200", {9, 0}, 132, "GH200 120GB|GH200 480GB|GH200 144G HBM3e"},
    {"b200", "NVIDIA B200", {10, 0}, 148},
    {"gb200", "NVIDIA GB200", {10, 0}, 152},
    {"b300-sxm", "NVIDIA B300 SXM6 AC", {10, 3}, 148},
    {"b300", "NVIDIA B300", {10, 3}, open_count},
    {"gb300", "NVIDIA GB300", {10, 3}, 152},
    {"gb10", "NVIDIA GB10", {12, 1}, 48, "DGX Spark"},
    {"gtx-750-ti", "GeForce GTX 750 Ti", {5, 0}, 5},
    {"gtx-760", "GeForce GTX 760", {3, 0}, open_count},
    {"gtx-770", "GeForce GTX 770", {3, 0}, open_count},
    {"gtx-780", "GeForce GTX 780", {3, 5}, open_count},
    {"gtx-780-ti", "GeForce GTX 780 Ti", {3, 5}, open_count},
    {"930mx", "GeForce 930MX", {5, 0}, open_count},
    {"940mx", "GeForce 940MX", {5, 0}, open_count},
    {"gtx-950", "GeForce GTX 950", {5, 2}, open_count},
    {"gtx-960", "GeForce GTX 960", {5, 2}, open_count},
    {"gtx-970", "GeForce GTX 970", {5, 2}, 13},
    {"gtx-980", "GeForce GTX 980", {5, 2}, 16},
    {"gtx-980-ti", "GeForce GTX 980 Ti", {5, 2}, 22},
    {"gtx-965m", "GeForce GTX 965M", {5, 2}, 8},
    {"gtx-970m", "GeForce GTX 970M", {5, 2}, 10},
    {"gtx-980m", "GeForce GTX 980M", {5, 2}, 12},
    {"gtx-950m", "GeForce GTX 950M", {5, 0}, 5},
    {"gtx-960m", "GeForce GTX 960M", {5, 0}, 5},
    {"gt-1030", "GeForce GT 1030", {6, 1}, open_count},
    {"gtx-1050", "GeForce GTX 1050", {6, 1}, open_count},
    {"gtx-1050-ti", "GeForce GTX 1050 Ti", {6, 1}, 6},
    {"gtx-1070", "GeForce GTX 1070", {6, 1}, open_count},
    {"gtx-1070-ti", "GeForce GTX 1070 Ti", {6, 1}, 19},
    {"gtx-1080", "GeForce GTX 1080", {6, 1}, 20},
    {"gtx-1080-ti", "GeForce GTX 1080 Ti", {6, 1}, 28},
    {"gtx-1060", "GeForce GTX 1060", {6, 1}, open_count},
    {"gtx-1060-3gb", "GeForce GTX 1060 3GB", {6, 1}, 9},
    {"gtx-1060-5gb", "GeForce GTX 1060 5GB", {6, 1}, open_count},
    {"gtx-1060-6gb", "GeForce GTX 1060 6GB", {6, 1}, 10},
    {"gtx-1630", "GeForce GTX 1630", {7, 5}, 8},
    {"gtx-1650", "GeForce GTX 1650", {7, 5}, open_count},
    {"gtx-1650-ti", "GeForce GTX 1650 Ti", {7, 5}, 16},
    {"gtx-1650-super", "GeForce GTX 1650 SUPER", {7, 5}, 20},
    {"gtx-1660", "GeForce GTX 1660", {7, 5}, 22},
    {"gtx-1660-super", "GeForce GTX 1660 SUPER", {7, 5}, 22},
    {"gtx-1660-ti", "GeForce GTX 1660 Ti", {7, 5}, 24},
    {"rtx-2060", "GeForce RTX 2060", {7, 5}, open_count},
    {"rtx-2060-super", "GeForce RTX 2060 SUPER", {7, 5}, 34},
    {"rtx-2070", "GeForce RTX 2070", {7, 5}, 36},
    {"rtx-2070-super", "GeForce RTX 2070 SUPER", {7, 5}, 40},
    {"rtx-2080", "GeForce RTX 2080", {7, 5}, 46},
    {"rtx-2080-super", "GeForce RTX 2080 SUPER", {7, 5}, 48},
    {"rtx-2080-ti", "GeForce RTX 2080 Ti", {7, 5}, 68},
    {"rtx-2050", "GeForce RTX 2050", {8, 6}, 16},
    {"rtx-3050", "GeForce RTX 3050", {8, 6}, open_count},
    {"rtx-3060", "GeForce RTX 3060", {8, 6}, 28},
    {"rtx-3060-ti", "GeForce RTX 3060 Ti", {8, 6}, 38},
    {"rtx-3070", "GeForce RTX 3070", {8, 6}, 46},
    {"rtx-3070-ti", "GeForce RTX 3070 Ti", {8, 6}, 48},
    {"", "GeForce RTX 3080", {8, 6}, open_count},
    {"rtx-3080", "GeForce RTX 3080 10GB", {8, 6}, 68},
    {"rtx-3080-12gb", "GeForce RTX 3080 12GB", {8, 6}, 70},
    {"rtx-3080-ti", "GeForce RTX 3080 Ti", {8, 6}, 80},
    {"rtx-3090", "GeForce RTX 3090", {8, 6}, 82},
    {"rtx-3090-ti", "GeForce RTX 3090 Ti", {8, 6}, 84},
    {"rtx-3050-oem", "GeForce RTX 3050 OEM", {8, 6}, open_count},
    {"rtx-3050-laptop", "GeForce RTX 3050 Laptop GPU", {8, 6}, open_count},
    {"rtx-3050-4gb-laptop", "GeForce RTX 3050 4GB Laptop GPU", {8, 6}, open_count},
    {"rtx-3050-6gb-laptop", "GeForce RTX 3050 6GB Laptop GPU", {8, 6}, open_count},
    {"rtx-3050-ti-laptop", "GeForce RTX 3050 Ti Laptop GPU", {8, 6}, 20},
    {"rtx-3060-laptop", "GeForce RTX 3060 Laptop GPU", {8, 6}, 30},
    {"rtx-3070-laptop", "GeForce RTX 3070 Laptop GPU", {8, 6}, 40},
    {"rtx-3070-ti-laptop", "GeForce RTX 3070 Ti Laptop GPU", {8, 6}, 46},
    {"rtx-3080-laptop", "GeForce RTX 3080 Laptop GPU", {8, 6}, 48},
    {"rtx-3080-ti-laptop", "GeForce RTX 3080 Ti Laptop GPU", {8, 6}, 58},
    {"rtx-4060", "GeForce RTX 4060", {8, 9}, 24},
    {"rtx-4060-ti", "GeForce RTX 4060 Ti", {8, 9}, 34},
    {"rtx-4070", "GeForce RTX 4070", {8, 9}, 46},
    {"rtx-4070-super", "GeForce RTX 4070 SUPER", {8, 9}, 56},
    {"rtx-4070-ti", "GeForce RTX 4070 Ti", {8, 9}, 60},
    {"rtx-4070-ti-super", "GeForce RTX 4070 Ti SUPER", {8, 9}, 66},
    {"rtx-4080", "GeForce RTX 4080", {8, 9}, 76},
    {"rtx-4080-super", "GeForce RTX 4080 SUPER", {8, 9}, 80},
    {"rtx-4090", "GeForce RTX 4090", {8, 9}, 128},
    {"rtx-4090-d", "GeForce RTX 4090 D", {8, 9}, 114},
    {"rtx-4050-laptop", "GeForce RTX 4050 Laptop GPU", {8, 9}, 20},
    {"rtx-4060-laptop", "GeForce RTX 4060 Laptop GPU", {8, 9}, 24},
    {"rtx-4070-laptop", "GeForce RTX 4070 Laptop GPU", {8, 9}, 36},
    {"rtx-4080-laptop", "GeForce RTX 4080 Laptop GPU", {8, 9}, 58},
    {"rtx-4090-laptop", "GeForce RTX 4090 Laptop GPU", {8, 9}, 76},
    {"rtx-5050", "GeForce RTX 5050", {12, 0}, 20},
    {"rtx-5060", "GeForce RTX 5060", {12, 0}, 30},
    {"rtx-5060-ti", "GeForce RTX 5060 Ti", {12, 0}, 36},
    {"rtx-5070", "GeForce RTX 5070", {12, 0}, 48},
    {"rtx-5070-ti", "GeForce RTX 5070 Ti", {12, 0}, 70},
    {"rtx-5080", "GeForce RTX 5080", {12, 0}, 84},
    {"rtx-5090", "GeForce RTX 5090", {12, 0}, 170},
    {"rtx-5090-d", "GeForce RTX 5090 D", {12, 0}, 170},
    {"rtx-5090-d-v2", "GeForce RTX 5090 D v2", {12, 0}, open_count},
    {"rtx-5050-laptop", "GeForce RTX 5050 Laptop GPU", {12, 0}, 20},
    {"rtx-5060-laptop", "GeForce RTX 5060 Laptop GPU", {12, 0}, 26},
    {"rtx-5070-laptop", "GeForce RTX 5070 Laptop GPU", {12, 0}, 36},
    {"rtx-5070-ti-laptop", "GeForce RTX 5070 Ti Laptop GPU", {12, 0}, 46},
    {"rtx-5080-laptop", "GeForce RTX 5080 Laptop GPU", {12, 0}, 60},
    {"rtx-5090-laptop", "GeForce RTX 5090 Laptop GPU", {12, 0}, 82},
    {"mx110", "GeForce MX110", {5, 0}, 2},
    {"mx130", "GeForce MX130", {5, 0}, 3},
    {"mx150", "GeForce MX150", {6, 1}, 3},
    {"mx230", "GeForce MX230", {6, 1}, 2},
    {"mx250", "GeForce MX250", {6, 1}, 3},
    {"mx330", "GeForce MX330", {6, 1}, 3},
    {"mx350", "GeForce MX350", {6, 1}, 5},
    {"mx450", "GeForce MX450", {7, 5}, 14},
    {"mx550", "GeForce MX550", {7, 5}, 16},
    {"mx570", "GeForce MX570", {8, 6}, 16, "MX570 A"},
    {"gtx-titan", "GeForce GTX TITAN", {3, 5}, 14},
    {"gtx-titan-black", "GeForce GTX TITAN Black", {3, 5}, 15},
    {"gtx-titan-z", "GeForce GTX TITAN Z", {3, 5}, 15},
    {"gtx-titan-x", "GeForce GTX TITAN X", {5, 2}, 24},
    {"titan-x-pascal", "NVIDIA TITAN X (Pascal)", {6, 1}, 28},
    {"titan-xp", "NVIDIA TITAN Xp", {6, 1}, 30, "TITAN Xp COLLECTORS EDITION"},
    {"titan-v", "NVIDIA TITAN V", {7, 0}, 80, "TITAN V JHH Special Edition"},
    {"titan-rtx", "NVIDIA TITAN RTX", {7, 5}, 72},
    {"quadro-k620", "Quadro K620", {5, 0}, open_count},
    {"quadro-k1200", "Quadro K1200", {5, 0}, open_count},
    {"quadro-k2200", "Quadro K2200", {5, 0}, open_count},
    {"quadro-m2000", "Quadro M2000", {5, 2}, open_count},
    {"quadro-m4000", "Quadro M4000", {5, 2}, open_count},
    {"quadro-m5000", "Quadro M5000", {5, 2}, open_count},
    {"quadro-m6000", "Quadro M6000", {5, 2}, open_count},
    {"quadro-p400", "Quadro P400", {6, 1}, 2},
    {"quadro-p500", "Quadro P500", {6, 1}, 2},
    {"quadro-p520", "Quadro P520", {6, 1}, open_count},
    {"quadro-p600", "Quadro P600", {6, 1}, 3},
    {"quadro-p620", "Quadro P620", {6, 1}, 4},
    {"quadro-p1000", "Quadro P1000", {6, 1}, open_count},
    {"quadro-p2000", "Quadro P2000", {6, 1}, open_count},
    {"quadro-p2200", "Quadro P2200", {6, 1}, 10},
    {"quadro-p3000", "Quadro P3000", {6, 1}, 10},
    {"quadro-p3200", "Quadro P3200", {6, 1}, 14},
    {"quadro-p4000", "Quadro P4000", {6, 1}, 14},
    {"quadro-p4200", "Quadro P4200", {6, 1}, 18},
    {"quadro-p5000", "Quadro P5000", {6, 1}, open_count},
    {"quadro-p5200", "Quadro P5200", {6, 1}, 20},
    {"quadro-p6000", "Quadro P6000", {6, 1}, 30},
    {"quadro-gp100", "Quadro GP100", {6, 0}, 56},
    {"quadro-gv100", "Quadro GV100", {7, 0}, 80},
    {"quadro-rtx-3000", "Quadro RTX 3000", {7, 5}, open_count},
    {"quadro-rtx-4000", "Quadro RTX 4000", {7, 5}, open_count},
    {"quadro-rtx-5000", "Quadro RTX 5000", {7, 5}, 48},
    {"quadro-rtx-6000", "Quadro RTX 6000", {7, 5}, 72},
    {"quadro-rtx-8000", "Quadro RTX 8000", {7, 5}, 72},
    {"quadro-t1000", "Quadro T1000", {7, 5}, open_count},
    {"quadro-t2000", "Quadro T2000", {7, 5}, 16},
    {"t400", "NVIDIA T400", {7, 5}, 6, "T400 4GB"},
    {"t400e", "NVIDIA T400E", {7, 5}, open_count},
    {"t600", "NVIDIA T600", {7, 5}, 10},
    {"t1000", "NVIDIA T1000", {7, 5}, 14, "T1000 8GB"},
    {"t500", "NVIDIA T500", {7, 5}, 14},
    {"t550-laptop", "NVIDIA T550 Laptop GPU", {7, 5}, 16},
    {"t600-laptop", "NVIDIA T600 Laptop GPU", {7, 5}, 14},
    {"t1200-laptop", "NVIDIA T1200 Laptop GPU", {7, 5}, 16},
    {"rtx-a400", "NVIDIA RTX A400", {8, 6}, 6},
    {"rtx-a1000", "NVIDIA RTX A1000", {8, 6}, 18},
    {"rtx-a2000", "NVIDIA RTX A2000", {8, 6}, 26, "RTX A2000 12GB"},
    {"rtx-a4000", "NVIDIA RTX A4000", {8, 6}, 48, "RTX A4000H"},
    {"rtx-a4500", "NVIDIA RTX A4500", {8, 6}, 56},
    {"rtx-a5000", "NVIDIA RTX A5000", {8, 6}, 64},
    {"rtx-a5500", "NVIDIA RTX A5500", {8, 6}, 80},
    {"rtx-a6000", "NVIDIA RTX A6000", {8, 6}, 84},
    {"rtx-a500-laptop", "NVIDIA RTX A500 Laptop GPU", {8, 6}, 16},
    {"rtx-a1000-laptop", "NVIDIA RTX A1000 Laptop GPU", {8, 6}, 16},
    {"rtx-a2000-laptop", "NVIDIA RTX A2000 Laptop GPU", {8, 6}, 20, "RTX A2000 8GB Laptop GPU"},
    {"rtx-a3000-laptop", "NVIDIA RTX A3000 Laptop GPU", {8, 6}, 32, "RTX A3000 12GB Laptop GPU"},
    {"rtx-a4000-laptop", "NVIDIA RTX A4000 Laptop GPU", {8, 6}, 40},
    {"rtx-a4500-laptop", "NVIDIA RTX A4500 Laptop GPU", {8, 6}, 46},
    {"rtx-a5000-laptop", "NVIDIA RTX A5000 Laptop GPU", {8, 6}, 48},
    {"rtx-a5500-laptop", "NVIDIA RTX A5500 Laptop GPU", {8, 6}, 58},
    {"rtx-a1000-6gb-laptop", "NVIDIA RTX A1000 6GB Laptop GPU", {8, 6}, 20},
    {"rtx-2000-ada", "NVIDIA RTX 2000 Ada Generation", {8, 9}, 22},
    {"rtx-2000e-ada", "NVIDIA RTX 2000E Ada Generation", {8, 9}, open_count},
    {"rtx-4000-ada", "NVIDIA RTX 4000 Ada Generation", {8, 9}, 48},
    {"rtx-4000-sff-ada", "NVIDIA RTX 4000 SFF Ada Generation", {8, 9}, 48},
    {"rtx-4500-ada", "NVIDIA RTX 4500 Ada Generation", {8, 9}, 60},
    {"rtx-5000-ada", "NVIDIA RTX 5000 Ada Generation", {8, 9}, 100},
    {"rtx-5880-ada", "NVIDIA RTX 5880 Ada Generation", {8, 9}, 110},
    {"rtx-6000-ada", "NVIDIA RTX 6000 Ada Generation", {8, 9}, 142},
    {"rtx-500-ada-laptop", "NVIDIA RTX 500 Ada Generation Laptop GPU", {8, 9}, 16},
    {"rtx-1000-ada-laptop", "NVIDIA RTX 1000 Ada Generation Laptop GPU", {8, 9}, 20},
    {"rtx-2000-ada-laptop", "NVIDIA RTX 2000 Ada Generation Laptop GPU", {8, 9}, 24},
    {"rtx-3000-ada-laptop", "NVIDIA RTX 3000 Ada Generation Laptop GPU", {8, 9}, 36},
    {"rtx-3500-ada-laptop", "NVIDIA RTX 3500 Ada Generation Laptop GPU", {8, 9}, 40},
    {"rtx-4000-ada-laptop", "NVIDIA RTX 4000 Ada Generation Laptop GPU", {8, 9}, 58},
    {"rtx-5000-ada-laptop", "NVIDIA RTX 5000 Ada Generation Laptop GPU", {8, 9}, 76},
    {"rtx-pro-2000", "NVIDIA RTX PRO 2000 Blackwell", {12, 0}, open_count},
    {"rtx-pro-4000", "NVIDIA RTX PRO 4000 Blackwell", {12, 0}, 70},
    {"rtx-pro-4500", "NVIDIA RTX PRO 4500 Blackwell", {12, 0}, 82},
    {"rtx-pro-5000", "NVIDIA RTX PRO 5000 Blackwell", {12, 0}, 110, "RTX PRO 5000 72GB Blackwell"},
    {"rtx-pro-4000-sff", "NVIDIA RTX PRO 4000 Blackwell SFF Edition", {12, 0}, open_count},
    {"rtx-pro-6000", "NVIDIA RTX PRO 6000 Blackwell", {12, 0}, 188,
     "RTX PRO 6000 Blackwell Max-Q Workstation Edition|RTX PRO 6000 Blackwell Server Edition|"
     "RTX PRO 6000 Blackwell Workstation Edition"},
    {"rtx-6000d", "NVIDIA RTX 6000D", {12, 0}, open_count},
    {"rtx-pro-500-laptop", "NVIDIA RTX PRO 500 Blackwell Generation Laptop GPU", {12, 0}, open_count},
    {"rtx-pro-1000-laptop", "NVIDIA RTX PRO 1000 Blackwell Generation Laptop GPU", {12, 0}, open_count},
    {"rtx-pro-2000-laptop", "NVIDIA RTX PRO 2000 Blackwell Generation Laptop GPU", {12, 0}, open_count},
    {"rtx-pro-3000-laptop", "NVIDIA RTX PRO 3000 Blackwell Generation Laptop GPU", {12, 0}, open_count},
    {"rtx-pro-4000-laptop", "NVIDIA RTX PRO 4000 Blackwell Generation Laptop GPU", {12, 0}, open_count},
    {"rtx-pro-5000-laptop", "NVIDIA RTX PRO 5000 Blackwell Generation Laptop GPU", {12, 0}, open_count},
    {"cmp-30hx", "NVIDIA CMP 30HX", {7, 5}, open_count},
    {"cmp-40hx", "NVIDIA CMP 40HX", {7, 5}, open_count},
    {"cmp-50hx", "NVIDIA CMP 50HX", {7, 5}, open_count},
    {"cmp-70hx", "NVIDIA CMP 70HX", {8, 6}, open_count},
    {"cmp-90hx", "NVIDIA CMP 90HX", {8, 6}, open_count},
    {"cmp-170hx", "NVIDIA CMP 170HX", {8, 0}, open_count},
    {"", "NVIDIA RTX A500 Embedded GPU", {8, 6}, open_count},
    {"", "NVIDIA RTX A1000 Embedded GPU", {8, 6}, open_count},
    {"", "NVIDIA RTX A2000 Embedded GPU", {8, 6}, open_count},
    {"", "NVIDIA RTX A4500 Embedded GPU", {8, 6}, open_count},
    {"", "NVIDIA RTX 2000 Ada Generation Embedded GPU", {8, 9}, open_count},
    {"", "NVIDIA RTX 3500 Ada Generation Embedded GPU", {8, 9}, open_count},
    {"", "NVIDIA RTX 5000 Ada Generation Embedded GPU", {8, 9}, open_count},
    {"", "NVIDIA RTX PRO 500 Blackwell Embedded GPU", {12, 0}, open_count},
    {"", "NVIDIA RTX PRO 2000 Blackwell Embedded GPU", {12, 0}, open_count},
    {"", "NVIDIA RTX PRO 4000 Blackwell Embedded GPU", {12, 0}, open_count},
    {"", "NVIDIA RTX PRO 5000 Blackwell Embedded GPU", {12, 0}, open_count},
    {"jetson-nano", "Tegra X1", {5, 3}, open_count, "Jetson TX1"},
    {"jetson-tx2", "Jetson TX2", {6, 2}, 2, "Tegra X2"},
    {"jetson-xavier", "Jetson Xavier", {7, 2}, open_count, "Xavier|Jetson AGX Xavier|Jetson Xavier NX"},
    {"jetson-orin", "Jetson Orin", {8, 7}, open_count,
     "Orin|Orin (nvgpu)|Jetson AGX Orin|Jetson Orin NX|Jetson Orin Nano"},
    {"jetson-thor", "Jetson Thor", {11, 0}, open_count, "Thor|Jetson AGX Thor"},
});
// clang-format on

// "NVIDIA GeForce RTX 4090" is "rtx4090".
std::string key_of(std::string_view name) {
    auto key = squashed(name);
    for (const auto* word : {"nvidia", "geforce", "tesla", "withmaxqdesign"}) key = replaced(key, word, "");
    return key;
}

const Product* with_key(const std::string& key) {
    const auto is_it = [&](std::string_view name) { return !name.empty() && key_of(name) == key; };
    const auto* found = std::ranges::find_if(products, [&](const Product& each) {
        return is_it(each.id) || is_it(each.name) || std::ranges::any_of(split(each.other_names, '|'), is_it);
    });
    return found == products.end() ? nullptr : found;
}

// Such as "sxm4", "80gb" and "nvl", or the "4q" of a virtual GPU.
bool tells_only_variant(std::string word) {
    const auto digits = std::erase_if(word, [](char each) { return each >= '0' && each <= '9'; });
    constexpr auto words = std::to_array<std::string_view>({"sxm", "pcie", "nvl", "gb", "g", "hbm", "hbme", "q", "c"});
    return digits <= 3 && std::ranges::find(words, word) != words.end();
}

}  // namespace

std::span<const Product> built_in_products() { return products; }

std::optional<Product> product_named(std::string_view name) {
    const auto lower = lower_case(trimmed(name));
    if (lower.empty()) return std::nullopt;
    if (const auto* exact = std::ranges::find(products, lower, &Product::id); exact != products.end()) return *exact;
    for (const auto* line : {"", "rtx", "gtx", "quadro", "jetson"}) {
        if (const auto* found = with_key(line + key_of(lower))) return *found;
    }
    // A variant that we do not know, and a MIG slice, have the product's limits but maybe fewer multiprocessors.
    const auto slice = lower.find(" mig ");
    const auto end = slice != std::string::npos ? slice : lower.find_last_of(" -_");
    constexpr std::size_t longest = 100;  // Bounds the recursion. No product's name is so long.
    if (end == std::string::npos || lower.size() > longest ||
        (slice == std::string::npos && !tells_only_variant(lower.substr(end + 1))))
        return std::nullopt;
    const auto whole = product_named(lower.substr(0, end));
    return whole ? std::optional{Product{"", trimmed(name), whole->capability}} : std::nullopt;
}

}  // namespace launchcheck
