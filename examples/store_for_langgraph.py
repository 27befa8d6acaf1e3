"""A store for LangGraph: `pip install langgraph`. It needs no chat model."""

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.base import BaseStore

from bookwheel import Library
from bookwheel.adapters.langgraph import BookwheelStore


def look_up(state: MessagesState, *, store: BaseStore):
    (best,) = store.search(("users", "dana"), query=state["messages"][-1].content, limit=1)
    return {"messages": [{"role": "assistant", "content": best.value["text"]}]}


with Library() as library:
    store = BookwheelStore(library.memory("assistant"))
    store.put(("users", "dana"), "home", {"text": "Dana lives in Berlin."})
    store.put(("users", "dana"), "diet", {"text": "Dana is a vegetarian."})
    graph = StateGraph(MessagesState).add_node(look_up).add_edge(START, "look_up").compile(store=store)
    print(graph.invoke({"messages": "What does Dana eat?"})["messages"][-1].content)
