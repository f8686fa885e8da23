#include "daemon/cli/paging.h"

#include "ringside/v1/common.pb.h"

namespace ringside::cli {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

template <typename Part>
const Part& PartOf(const Message& message, const std::string& name) {
  const FieldDescriptor* field = message.GetDescriptor()->FindFieldByName(name);
  return dynamic_cast<const Part&>(message.GetReflection()->GetMessage(message, field));
}

void AppendPage(const Message& page, Message& whole) {
  const google::protobuf::Reflection& reflection = *whole.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(page, &fields);
  for (const FieldDescriptor* list : fields) {
    if (!list->is_repeated() || list->message_type() == nullptr) continue;
    for (int index = 0; index < reflection.FieldSize(page, list); ++index) {
      const int last = reflection.FieldSize(whole, list) - 1;
      const bool continued =
          index == 0 && last >= 0 && list->name() == PageOf(page).continued_list();
      Message* row = continued ? reflection.MutableRepeatedMessage(&whole, list, last)
                               : reflection.AddMessage(&whole, list);
      row->MergeFrom(reflection.GetRepeatedMessage(page, list, index));
    }
  }
}

template <typename Part>
Part& MutablePartOf(Message& message, const std::string& name) {
  const FieldDescriptor* field = message.GetDescriptor()->FindFieldByName(name);
  return dynamic_cast<Part&>(*message.GetReflection()->MutableMessage(&message, field));
}

}  // namespace

v1::Selection& SelectionOf(Message& request) {
  return MutablePartOf<v1::Selection>(request, "selection");
}

const v1::Coverage& CoverageOf(const Message& response) {
  return PartOf<v1::Coverage>(response, "coverage");
}

const v1::Page& PageOf(const Message& response) { return PartOf<v1::Page>(response, "page"); }

void CallForAll(const Connection& connection, const Message& request, Message& response) {
  connection.Call(request, response);
  const std::unique_ptr<Message> next(request.New());
  const std::unique_ptr<Message> page(response.New());
  std::string token = std::move(*MutablePartOf<v1::Page>(response, "page").mutable_next_token());
  while (!token.empty()) {
    SelectionOf(*next).set_page_token(token);
    connection.Call(*next, *page);
    AppendPage(*page, response);
    token = PageOf(*page).next_token();
  }
  MutablePartOf<v1::Page>(response, "page").clear_next_token();
}

}  // namespace ringside::cli
