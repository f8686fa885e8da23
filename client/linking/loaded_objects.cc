#include "client/linking/loaded_objects.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstring>
#include <optional>

namespace ringside::linking {
namespace {

struct LoadedObject {
  std::string path;
  uintptr_t base;
  std::span<const Elf64_Phdr> segments;

  // The protection of the page with this address, if the address is this object's.
  std::optional<int> ProtectionAt(uintptr_t address) const {
    const uintptr_t page_mask = ~static_cast<uintptr_t>(getpagesize() - 1);
    std::optional<int> protection;
    for (const Elf64_Phdr& segment : segments) {
      const uintptr_t start = base + segment.p_vaddr;
      const uintptr_t end = start + segment.p_memsz;
      if (address < start || address >= end) continue;
      if (segment.p_type == PT_GNU_RELRO && address < (end & page_mask)) return PROT_READ;
      if (segment.p_type != PT_LOAD) continue;
      protection = PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                   ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
    }
    return protection;
  }

  uintptr_t DynamicEntry(int64_t tag) const {
    for (const Elf64_Phdr& segment : segments) {
      if (segment.p_type != PT_DYNAMIC) continue;
      const auto* entry = reinterpret_cast<const Elf64_Dyn*>(base + segment.p_vaddr);
      for (; entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == tag) return entry->d_un.d_val;
      }
    }
    return 0;
  }

  // The loader makes these addresses absolute, except where the section is read-only.
  template <typename T>
  const T* DynamicTable(int64_t tag) const {
    const uintptr_t address = DynamicEntry(tag);
    return reinterpret_cast<const T*>(address < base ? base + address : address);
  }

  // Calls `visit(symbol, slot)` for each word that the loader fills with a symbol's address.
  template <typename Visit>
  void ForEachSlot(Visit visit) const {
    const auto* symbols = DynamicTable<Elf64_Sym>(DT_SYMTAB);
    // The relative relocations come first, and are most.
    const size_t relative = DynamicEntry(DT_RELACOUNT);
    const auto table = [&](int64_t start_tag, int64_t size_tag) {
      return std::span(DynamicTable<Elf64_Rela>(start_tag),
                       DynamicEntry(size_tag) / sizeof(Elf64_Rela));
    };
    for (const auto relocations :
         {table(DT_JMPREL, DT_PLTRELSZ), table(DT_RELA, DT_RELASZ).subspan(relative)}) {
      for (const Elf64_Rela& relocation : relocations) {
        visit(symbols[ELF64_R_SYM(relocation.r_info)],
              reinterpret_cast<uintptr_t*>(base + relocation.r_offset));
      }
    }
  }

  // Calls `visit(name, slot)` for those of other objects' symbols.
  template <typename Visit>
  void ForEachImport(Visit visit) const {
    const auto* names = DynamicTable<char>(DT_STRTAB);
    ForEachSlot([&](const Elf64_Sym& symbol, uintptr_t* slot) {
      if (symbol.st_shndx == SHN_UNDEF && symbol.st_name != 0) visit(names + symbol.st_name, slot);
    });
  }

  bool Overwrite(uintptr_t* word, uintptr_t value) const {
    const auto address = reinterpret_cast<uintptr_t>(word);
    const std::optional<int> protection = ProtectionAt(address);
    void* page = reinterpret_cast<void*>(address - (address % getpagesize()));
    if (!protection || mprotect(page, 1, *protection | PROT_WRITE) != 0) return false;
    std::atomic_ref(*word).store(value);
    return mprotect(page, 1, *protection) == 0;
  }
};

std::vector<LoadedObject> ListObjects() {
  std::vector<LoadedObject> objects;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* list) {
        static_cast<std::vector<LoadedObject>*>(list)->push_back(
            {info->dlpi_name, info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phnum}});
        return 0;
      },
      &objects);
  return objects;
}

// Opening an object waits for another thread to finish loading it, and keeps it from unloading.
template <typename Visit>
void ForEachObject(Visit visit) {
  for (const LoadedObject& object : ListObjects()) {
    void* pin =
        dlopen(object.path.empty() ? nullptr : object.path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (pin == nullptr) continue;
    link_map* map = nullptr;
    if (dlinfo(pin, RTLD_DI_LINKMAP, &map) == 0 && map->l_addr == object.base) visit(object);
    dlclose(pin);
  }
}

// Later look-ups find the replacement, because the symbol's own entry now points to it.
bool RedirectDefinition(const LoadedObject& object, const Redirection& redirection) {
  Dl_info info;
  void* entry = nullptr;
  if (dladdr1(redirection.original, &info, &entry, RTLD_DL_SYMENT) == 0 || entry == nullptr ||
      std::strcmp(info.dli_sname, redirection.name) != 0) {
    return false;
  }
  return object.Overwrite(&static_cast<Elf64_Sym*>(entry)->st_value,
                          reinterpret_cast<uintptr_t>(redirection.replacement) - object.base);
}

}  // namespace

std::vector<std::string> LoadedLibraries() {
  std::vector<std::string> paths;
  for (LoadedObject& object : ListObjects()) {
    if (!object.path.empty()) paths.push_back(std::move(object.path));
  }
  return paths;
}

std::string FileOf(const void* address) {
  Dl_info info;
  return dladdr(address, &info) != 0 ? info.dli_fname : "";
}

bool IsImported(std::string_view name) {
  bool found = false;
  ForEachObject([&](const LoadedObject& object) {
    object.ForEachImport([&](const char* imported, uintptr_t*) { found |= imported == name; });
  });
  return found;
}

bool Redirect(std::span<const Redirection> redirections) {
  bool done = true;
  ForEachObject([&](const LoadedObject& object) {
    for (const Redirection& redirection : redirections) {
      if (object.ProtectionAt(reinterpret_cast<uintptr_t>(redirection.original))) {
        done &= RedirectDefinition(object, redirection);
      }
    }
  });
  // What is not yet bound will be looked up.
  ForEachObject([&](const LoadedObject& object) {
    object.ForEachImport([&](const char* name, uintptr_t* slot) {
      for (const Redirection& redirection : redirections) {
        if (name[0] == redirection.name[0] && std::strcmp(name, redirection.name) == 0 &&
            *slot == reinterpret_cast<uintptr_t>(redirection.original)) {
          done &= object.Overwrite(slot, reinterpret_cast<uintptr_t>(redirection.replacement));
        }
      }
    });
  });
  return done;
}

bool RedirectOwnCalls(void* function, void* replacement) {
  bool found = false;
  const auto address = reinterpret_cast<uintptr_t>(function);
  ForEachObject([&](const LoadedObject& object) {
    if (!object.ProtectionAt(address)) return;
    object.ForEachSlot([&](const Elf64_Sym& symbol, uintptr_t* slot) {
      if (object.base + symbol.st_value != address) return;
      found |= object.Overwrite(slot, reinterpret_cast<uintptr_t>(replacement));
    });
  });
  return found;
}

}  // namespace ringside::linking
